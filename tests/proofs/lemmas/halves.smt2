; The low half is exact, has the sign of the whole, and is below the high half's last place.
(assert (is_finite a))
(define-fun binade () Float32 (fp.max (float (bvand a.bits #x7f800000)) (float #x00800000)))
(define-fun claim () Bool
  (and (fp.eq al (fp.sub RTP a ah))
       (fp.eq al (fp.sub RTN a ah))
       (or (fp.isZero al) (= (fp.isNegative al) (fp.isNegative a)))
       (fp.lt (fp.abs al) (fp.mul RNE binade (float #x3a000000)))))
