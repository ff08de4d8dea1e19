; With significands B and R, r is off by (R*B - 2^47)/B ulp. From at most 1 ulp, the form gets to
; under half an ulp. `product` stands for R*B, which spares the prover a second multiplier.
(define-fun significand ((x Word)) Word (bvor (bvand x #x007fffff) #x00800000))
(define-fun long ((x Word)) (_ BitVec 64) ((_ sign_extend 32) x))
(define-fun magnitude ((x (_ BitVec 64))) (_ BitVec 64) (ite (bvslt x (_ bv0 64)) (bvneg x) x))
(declare-const product (_ BitVec 48))
(define-fun unit () (_ BitVec 64) (long (significand b.bits)))
(define-fun before () (_ BitVec 64) (bvsub ((_ zero_extend 16) product) #x0000800000000000))
(define-fun step () Word (bvsub result.bits r.bits))
(define-fun after () (_ BitVec 64)
  (ite (= step #x00000000) before (ite (= step #x00000001) (bvadd before unit) (bvsub before unit))))
(assert (= residual.bits ((_ extract 31 0) product)))
(assert (bvule (magnitude before) unit))
(define-fun claim () Bool
  (and (= low_word.bits (bvmul (significand r.bits) (significand b.bits)))
       (bvule (bvadd step #x00000001) #x00000002)
       (bvule (magnitude (bvadd after after)) unit)))
