# The exact product of the high halves and the rest add up to a*b, to 34 bits.
# Rounded: cross other_cross rest
{ RANGES -> EXACT /\ |hh + rest - a * b| <= 3b-35 }

hh + rest - a * b -> (rest - (rnd(ah * bl) + rnd(al * b))) + (rnd(ah * bl) - ah * bl)
                     + (rnd(al * b) - al * b);
