; Two-sum where the exponents are more than 24 apart, so that Gappa's ranges do not reach. The sum
; is then the larger term or its neighbour, and the two differences in the claim are exact.
(define-fun exponent ((x Word)) Word (bvlshr (bvand x #x7f800000) #x00000017))
(define-fun is_error_of ((larger Float32) (smaller Float32)) Bool
  (and (fp.eq from_sum (fp.sub RTP (fp.sub RTP sum larger) smaller))
       (fp.eq from_sum (fp.sub RTN (fp.sub RTN sum larger) smaller))))
(assert (= (bvand LARGER.bits #xff800000) #x3f800000))
(assert (bvult (exponent SMALLER.bits) (bvsub (exponent LARGER.bits) #x00000018)))
(define-fun claim () Bool (is_error_of LARGER SMALLER))
