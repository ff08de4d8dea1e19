; What the instructions of a fragment compute. smt.cpp applies these.
(set-logic QF_BVFP)
(define-sort Word () (_ BitVec 32))
(define-fun PT () Bool true)
(declare-const in_another_lane Bool)

(define-fun float ((bits Word)) Float32 ((_ to_fp 8 24) bits))
(define-fun widen ((x Float32)) Float64 ((_ to_fp 11 53) RNE x))
(define-fun has_bits ((x Float32) (bits Word)) Bool (= x (float bits)))
(define-fun has_canonical_bits ((x Float32) (bits Word)) Bool
  (ite (fp.isNaN x) (= bits #x7fffffff) (has_bits x bits)))
(define-fun has_long_bits ((x Float64) (bits (_ BitVec 64))) Bool (= x ((_ to_fp 11 53) bits)))
(define-fun is_finite ((x Float32)) Bool (not (or (fp.isNaN x) (fp.isInfinite x))))

(define-fun zero () Float32 (_ +zero 8 24))
(define-fun one () Float32 (float #x3f800000))
(define-fun zero_like ((x Float32)) Float32 (ite (fp.isNegative x) (fp.neg zero) zero))
(define-fun flushed ((flush Bool) (x Float32)) Float32
  (ite (and flush (fp.isSubnormal x)) (zero_like x) x))
(define-fun saturated ((saturate Bool) (x Float32)) Float32
  (ite saturate (ite (fp.gt x one) one (ite (fp.gt x zero) x zero)) x))
(define-fun twice ((x Float32)) Float32 (fp.add RNE x x))

; The hardware rounds to 24 bits first and flushes afterwards. So a result that has been rounded up
; to the smallest normal number is judged by the same operation at twice the size.
(define-fun flushed_result ((flush Bool) (x Float32) (doubled Float32)) Float32
  (ite (and flush (= (fp.abs x) (float #x00800000)) (fp.lt (fp.abs doubled) (float #x01000000)))
       (zero_like x)
       (flushed flush x)))
(define-fun factor ((flush Bool) (zero_wins Bool) (x Float32) (other Float32)) Float32
  (ite (and zero_wins (or (fp.isZero (flushed true x)) (fp.isZero (flushed true other))))
       zero
       (flushed flush x)))

(define-fun fadd ((rm RoundingMode) (flush Bool) (zero_wins Bool) (saturate Bool)
                  (a Float32) (b Float32)) Float32
  (saturated saturate (flushed flush (fp.add rm (flushed flush a) (flushed flush b)))))
(define-fun fmul ((rm RoundingMode) (flush Bool) (zero_wins Bool) (saturate Bool)
                  (a Float32) (b Float32)) Float32
  (let ((x (factor flush zero_wins a b)) (y (factor flush zero_wins b a)))
    (saturated saturate (flushed_result flush (fp.mul rm x y) (fp.mul rm (twice x) y)))))
(define-fun ffma ((rm RoundingMode) (flush Bool) (zero_wins Bool) (saturate Bool)
                  (a Float32) (b Float32) (c Float32)) Float32
  (let ((x (factor flush zero_wins a b)) (y (factor flush zero_wins b a)) (z (flushed flush c)))
    (saturated saturate
               (flushed_result flush (fp.fma rm x y z) (fp.fma rm (twice x) y (twice z))))))

(define-fun either ((choice Word) (if_set Word) (if_clear Word)) Word
  (bvor (bvand choice if_set) (bvand (bvnot choice) if_clear)))
(define-fun row ((table Word) (index Word)) Word ((_ repeat 32) ((_ extract 0 0) (bvlshr table index))))
(define-fun lop3 ((a Word) (b Word) (c Word) (table Word)) Word
  (either a (either b (either c (row table #x00000007) (row table #x00000006))
                      (either c (row table #x00000005) (row table #x00000004)))
            (either b (either c (row table #x00000003) (row table #x00000002))
                      (either c (row table #x00000001) (row table #x00000000)))))
(define-fun lea_hi ((low Word) (addend Word) (high Word) (shift Word)) Word
  (bvadd addend ((_ extract 63 32) (bvshl (concat high low) ((_ zero_extend 32) shift)))))

; The upper bit of a selector asks for the byte's sign.
(define-fun picked ((bytes (_ BitVec 64)) (selector (_ BitVec 4))) (_ BitVec 8)
  (let ((byte ((_ extract 7 0)
               (bvlshr bytes (concat (_ bv0 58) ((_ extract 2 0) selector) #b000)))))
    (ite (= ((_ extract 3 3) selector) #b1) ((_ repeat 8) ((_ extract 7 7) byte)) byte)))
(define-fun prmt ((low Word) (selectors Word) (high Word)) Word
  (let ((bytes (concat high low)))
    (concat (picked bytes ((_ extract 15 12) selectors)) (picked bytes ((_ extract 11 8) selectors))
            (picked bytes ((_ extract 7 4) selectors)) (picked bytes ((_ extract 3 0) selectors)))))

(define-fun byte_at ((signed Bool) (x Word) (shift Word)) Word
  (let ((byte ((_ extract 7 0) (bvlshr x shift))))
    (ite signed ((_ sign_extend 24) byte) ((_ zero_extend 24) byte))))
(define-fun half_at ((signed Bool) (x Word) (shift Word)) Word
  (let ((half ((_ extract 15 0) (bvlshr x shift))))
    (ite signed ((_ sign_extend 16) half) ((_ zero_extend 16) half))))
(define-fun dp4a ((sa Bool) (sb Bool) (a Word) (b Word) (c Word)) Word
  (bvadd c (bvmul (byte_at sa a #x00000000) (byte_at sb b #x00000000))
           (bvmul (byte_at sa a #x00000008) (byte_at sb b #x00000008))
           (bvmul (byte_at sa a #x00000010) (byte_at sb b #x00000010))
           (bvmul (byte_at sa a #x00000018) (byte_at sb b #x00000018))))
(define-fun dp2a ((high Bool) (sa Bool) (sb Bool) (a Word) (b Word) (c Word)) Word
  (bvadd c (bvmul (half_at sa a #x00000000) (byte_at sb b (ite high #x00000010 #x00000000)))
           (bvmul (half_at sa a #x00000010) (byte_at sb b (ite high #x00000018 #x00000008)))))
