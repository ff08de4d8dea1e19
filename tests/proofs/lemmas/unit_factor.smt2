; An FFMA by -1 is by definition a sum of the negated factor. `original` is that sum of `product`.
(define-fun claim () Bool
  (and (= result original) (= product (flushed FLUSHES (fp.neg a)))))
