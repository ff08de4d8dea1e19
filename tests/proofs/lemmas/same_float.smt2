; Zeros have signs here, and arithmetic gives only one NaN.
(define-fun claim () Bool (= result original))
