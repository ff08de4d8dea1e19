# Knuth's two-sum: after two steps that may round, four exact ones leave the sum's error.
# Rounded: sum b_part
{ RANGES -> EXACT /\ from_sum - (sum - (product + c)) in [0, 0] }

sum - product -> c + (sum - (product + c));
a_part -> product - (b_part - (sum - product));
a_excess -> -(b_part - (sum - product));
b_excess -> (b_part - (sum - product)) + (sum - (product + c));
from_sum -> sum - (product + c);
from_sum - (sum - (product + c)) -> 0;
