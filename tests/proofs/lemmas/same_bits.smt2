(define-fun claim () Bool (= result.bits original.bits))
