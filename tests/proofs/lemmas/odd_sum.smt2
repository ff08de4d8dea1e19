; The two errors are added with rounding to odd: exactly, or to the neighbour whose last bit is set.
(define-fun below () Float32 (fp.add RTN from_sum from_product))
(define-fun above () Float32 (fp.add RTP from_sum from_product))
(assert (and (is_finite below) (is_finite above)))
(define-fun claim () Bool
  (and (or (= excess below) (= excess above))
       (or (fp.eq below above) (= ((_ extract 0 0) excess.bits) #b1))))
