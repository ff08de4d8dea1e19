# Two-sum where the addend is the smaller term: then only the sum rounds.
# Rounded: sum
{ RANGES -> EXACT /\ from_sum - (sum - (product + c)) in [0, 0] }

b_part -> c + (sum - (product + c));
a_part -> product;
a_excess -> 0;
b_excess -> sum - (product + c);
from_sum -> sum - (product + c);
from_sum - (sum - (product + c)) -> 0;
