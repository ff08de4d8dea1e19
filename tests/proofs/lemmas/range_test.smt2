; A lane that skips the slow path has finite operands, and a product that is zero or so large that
; no partial product underflows.
(assert (not taken))
(define-fun claim () Bool
  (and (is_finite a) (is_finite b) (is_finite c) (is_finite product) (is_finite sum)
       (or (fp.isZero a) (fp.isZero b) (fp.geq (fp.abs product) (float #x0d800000)))))
