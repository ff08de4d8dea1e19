; From the two doubles around a sum, the slow path gets the float that is nearest to it. A number
; of 113 bits stands for the sum: no double, and no midpoint of floats, lies between neighbours.
(declare-const exact Float128)
(assert (= down ((_ to_fp 11 53) RTN exact)))
(assert (= up ((_ to_fp 11 53) RTP exact)))
(assert (not (fp.isNaN exact)))
(define-fun claim () Bool (= result ((_ to_fp 8 24) RNE exact)))
