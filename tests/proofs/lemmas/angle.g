# Three exact steps, then the rest of n*pi/2 as a rounded product and its error.
# Rounded: tail last error1 error2 tail_error
half_pi = 1.570796326794896619231321691640;
leading = 0x1.92p0 + 0x1.fcp-12;
{ RANGES /\ @FIX(n, 0) /\ |x - n * half_pi| <= 0.82
  -> EXACT /\ |rest - tail - tail_error - (x - n * half_pi)| <= BOUND }

n -> (x - (x - n * half_pi)) / half_pi;
rest1 -> (x - n * half_pi) + n * (half_pi - 0x1.92p0);
rest2 -> (x - n * half_pi) + n * (half_pi - leading);
rest -> (x - n * half_pi) + n * (half_pi - leading + 0x1.6p-21);
high - tail -> n * (0x1.1p-26 - 0x1.110b46p-26) - (tail - n * 0x1.110b46p-26);
rest - tail - tail_error - (x - n * half_pi)
  -> n * (half_pi - leading + 0x1.6p-21 - 0x1.1p-26 - 0x1.0cp-34 + 0x1.73dcb4p-43)
     - (error1 - (high - tail)) - (error2 - (error1 + middle)) - (tail_error - (error2 + last))
     - (last - n * (-0x1.73dcb4p-43));
