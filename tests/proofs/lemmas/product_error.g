# Dekker's product: from the rounded product, exact steps leave its error. halves.smt2 bounds al.
# Rounded: product
{ RANGES -> EXACT /\ from_product - (product - a * b) in [0, 0] }

e1 -> (product - a * b) + (hl + lh + ll);
e2 -> (product - a * b) + al * b;
e3 -> (product - a * b) + ll;
from_product -> product - a * b;
from_product - (product - a * b) -> 0;
