# x - s*s rounds only in its last step, for an s within a few ulp of the root.
square = |s| * |s|;
{ RANGES /\ |x - square| <= 1b-18 -> EXACT /\ rest - ll - (x - square) in [0, 0] }

(high + high) * low -> 2 * (high * low);
x - high * high -> (x - square) + low * (|s| + high);
rest -> (x - square) + ll;
rest - ll - (x - square) -> 0;
