; expf rounds its saturated argument times 252 down to a whole number, by adding a magic one.
(assert (and (fp.leq zero a) (fp.leq a one) (= c (float #x4b400001))))
(define-fun claim () Bool (= result original))
