# a*k + c, for a whole c that leaves a fraction. A single rounding would be within 2^-24.
# Rounded: reduced term other_term result
k = 0x1.715476p0;
l = 0x1.166ba0p-19;
h = 0x1.62e4p-1;
{ @FIX(c, 0) /\ |c| <= 256 /\ |a * k + c| <= 1 -> EXACT /\ |result - (a * k + c)| <= 3b-24 }

a + multiple -> ((a * k + c) + c * (h * k - 1)) / k;
result - (a * k + c) -> (result - (rnd(reduced * k) + rnd(c * l))) + (rnd(reduced * k) - reduced * k)
                        + (reduced - (a + multiple)) * k + (rnd(c * l) - c * l) + c * (l + (h * k - 1));
