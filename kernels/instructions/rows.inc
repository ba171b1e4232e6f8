// One row for each form of machine code. row.h, execute.cuh and reference.cpp each read the columns that they need:
//
//   GPUSOAK_ROW(name, check, pipe, least architecture, rate in the reference job, operands, result,
//               PTX, the host's reference, and if it isn't 1, the share)
//
// In PTX, %0 is the result and %1 to %3 are the operands. The predicates p, q and s, the halves h and k, and the word t
// are free to use. A comparison leaves its answer in p, and ends with GPUSOAK_TRUTH. The reference is an expression in
// a, b and c, with the help of host_arithmetic.h. The rows of a check stand together.
//
// Some rows have more PTX than their instruction needs, since the compiler would otherwise choose another form:
//   - It turns EQ, LT and LE into their opposites, unless they are combined with a second predicate.
//   - It merges an add or a shift with the digest's add, unless a permutation comes between them.
//   - It uses the wrapping shifts if it knows that the count is below 32.
//   - It leaves the uniform datapath for all uniform rows if one of them has an instruction that the datapath lacks.

// FP32
GPUSOAK_ROW("FFMA", fp32, fma, 0, 1.83e9, three(kF32), kFloat, "fma.rn.f32 %0, %1, %2, %3;", std::fma(a, b, c))
GPUSOAK_ROW("FFMA.FTZ", fp32, fma, 0, 3.31e8, three(kF32), kFlushed,
            "fma.rn.ftz.f32 %0, %1, %2, %3;", flush(std::fma(flush(a), flush(b), flush(c))))
GPUSOAK_ROW("FFMA.SAT", fp32, fma, 0, 6.8e7, three(kF32), kFloat,
            "fma.rn.sat.f32 %0, %1, %2, %3;", saturate(std::fma(a, b, c)))
GPUSOAK_ROW("FFMA.RM", fp32, fma, 0, 6.8e7, three(kF32), kFloat,
            "fma.rm.f32 %0, %1, %2, %3;", rounded_fma(FE_DOWNWARD, a, b, c))
GPUSOAK_ROW("FFMA.RP", fp32, fma, 0, 0, three(kF32), kFloat,
            "fma.rp.f32 %0, %1, %2, %3;", rounded_fma(FE_UPWARD, a, b, c))
GPUSOAK_ROW("FFMA.RZ", fp32, fma, 0, 0, three(kF32), kFloat,
            "fma.rz.f32 %0, %1, %2, %3;", rounded_fma(FE_TOWARDZERO, a, b, c))
GPUSOAK_ROW("FMUL", fp32, fma, 0, 5.38e8, two(kF32), kFloat, "mul.rn.f32 %0, %1, %2;", a * b)
GPUSOAK_ROW("FMUL.FTZ", fp32, fma, 0, 1.75e9, two(kF32), kFlushed,
            "mul.rn.ftz.f32 %0, %1, %2;", flush(flush(a) * flush(b)))
GPUSOAK_ROW("FADD", fp32, fma, 0, 2.77e8, two(kF32), kFloat, "add.rn.f32 %0, %1, %2;", a + b)
GPUSOAK_ROW("FADD.FTZ", fp32, fma, 0, 1e9, two(kF32), kFlushed,
            "add.rn.ftz.f32 %0, %1, %2;", flush(flush(a) + flush(b)))
GPUSOAK_ROW("FSEL", fp32, alu, 0, 3.48e8, three(kF32), kWord,
            "setp.lt.s32 q, %3, 0; selp.f32 %0, %1, %2, q;", is_set(c) ? a : b)
GPUSOAK_ROW("FSET.BF.GT.AND", fp32, alu, 0, 0, two(kF32), kFloat, "set.gt.f32.f32 %0, %1, %2;", a > b ? 1.0F : 0.0F)
GPUSOAK_ROW("FSETP.NEU.FTZ.AND", fp32, alu, 0, 3.26e8, two(kF32), kTruth,
            "setp.neu.ftz.f32 p, %1, %2;" GPUSOAK_TRUTH, flush(a) != flush(b))
GPUSOAK_ROW("FSETP.NEU.AND", fp32, alu, 0, 2.04e7, two(kF32), kTruth, "setp.neu.f32 p, %1, %2;" GPUSOAK_TRUTH, a != b)
GPUSOAK_ROW("FSETP.EQ.AND", fp32, alu, 0, 2.88e6, three(kF32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.eq.and.f32 p, %1, %2, q;" GPUSOAK_TRUTH, a == b && is_set(c))
GPUSOAK_ROW("FSETP.GEU.AND", fp32, alu, 0, 2.81e6, two(kF32), kTruth, "setp.geu.f32 p, %1, %2;" GPUSOAK_TRUTH, !(a < b))
GPUSOAK_ROW("FSETP.GT.AND", fp32, alu, 0, 2.2e6, two(kF32), kTruth, "setp.gt.f32 p, %1, %2;" GPUSOAK_TRUTH, a > b)
GPUSOAK_ROW("FSETP.LEU.AND", fp32, alu, 0, 1.1e6, three(kF32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.leu.and.f32 p, %1, %2, q;" GPUSOAK_TRUTH, !(a > b) && is_set(c))
GPUSOAK_ROW("FSETP.GTU.AND", fp32, alu, 0, 1.1e6, two(kF32), kTruth, "setp.gtu.f32 p, %1, %2;" GPUSOAK_TRUTH, !(a <= b))
GPUSOAK_ROW("FSETP.EQ.OR", fp32, alu, 0, 2.2e6, three(kF32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.eq.or.f32 p, %1, %2, q;" GPUSOAK_TRUTH, a == b || is_set(c))
GPUSOAK_ROW("FSETP.GTU.OR", fp32, alu, 0, 1.1e6, three(kF32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.gtu.or.f32 p, %1, %2, q;" GPUSOAK_TRUTH, !(a <= b) || is_set(c))

// FP64
GPUSOAK_ROW("DFMA", fp64, fp64, 0, 0, three(kF64), kDouble, "fma.rn.f64 %0, %1, %2, %3;", std::fma(a, b, c))
GPUSOAK_ROW("DFMA.RM", fp64, fp64, 0, 0, three(kF64), kDouble,
            "fma.rm.f64 %0, %1, %2, %3;", rounded_fma(FE_DOWNWARD, a, b, c))
GPUSOAK_ROW("DMUL", fp64, fp64, 0, 0, two(kF64), kDouble, "mul.rn.f64 %0, %1, %2;", a * b)
GPUSOAK_ROW("DADD", fp64, fp64, 0, 0, two(kF64), kDouble, "add.rn.f64 %0, %1, %2;", a + b)
GPUSOAK_ROW("DSETP.GT.AND", fp64, fp64, 0, 0, two(kF64), kTruth, "setp.gt.f64 p, %1, %2;" GPUSOAK_TRUTH, a > b)
GPUSOAK_ROW("DSETP.NEU.AND", fp64, fp64, 0, 0, two(kF64), kTruth, "setp.neu.f64 p, %1, %2;" GPUSOAK_TRUTH, a != b)

// Packed FP16 and BF16
GPUSOAK_ROW("HFMA2", fp16, fp16, 0, 0, three(kH2), exact(kFp16Pair),
            "fma.rn.f16x2 %0, %1, %2, %3;", fused(a, b, c), 0.4)
GPUSOAK_ROW("HFMA2.MMA", fp16, fp16, 80, 2.8e8, three(kH2), exact(kFp16Pair),
            "fma.rn.f16x2 %0, %1, %2, %3;", fused(a, b, c), 0.4)
GPUSOAK_ROW("HADD2", fp16, fp16, 0, 6.07e5, two(kH2), exact(kFp16Pair), "add.rn.f16x2 %0, %1, %2;", sum(a, b), 0.4)
GPUSOAK_ROW("HMUL2", fp16, fp16, 0, 0, two(kH2), exact(kFp16Pair), "mul.rn.f16x2 %0, %1, %2;", product(a, b), 0.4)
GPUSOAK_ROW("HSET2.GT.AND", fp16, fp16, 0, 0, two(kH2), kWord, "set.gt.u32.f16x2 %0, %1, %2;", greater_masks(a, b))
GPUSOAK_ROW("HFMA2.BF16_V2", fp16, fp16, 80, 0, three(kB2), exact(kBf16Pair),
            "fma.rn.bf16x2 %0, %1, %2, %3;", fused(a, b, c), 0.4)
GPUSOAK_ROW("HFMA2.MMA.BF16_V2", fp16, fp16, 80, 0, three(kB2), exact(kBf16Pair),
            "fma.rn.bf16x2 %0, %1, %2, %3;", fused(a, b, c), 0.4)
GPUSOAK_ROW("HADD2.BF16_V2", fp16, fp16, 90, 0, two(kB2), exact(kBf16Pair), "add.rn.bf16x2 %0, %1, %2;", sum(a, b), 0.4)
GPUSOAK_ROW("HMUL2.BF16_V2", fp16, fp16, 90, 0, two(kB2), exact(kBf16Pair),
            "mul.rn.bf16x2 %0, %1, %2;", product(a, b), 0.4)
GPUSOAK_ROW("HSET2.BF16_V2.GT.AND", fp16, fp16, 90, 0, two(kB2), kWord,
            "set.gt.u32.bf16x2 %0, %1, %2;", greater_masks(a, b))

// Integers
GPUSOAK_ROW("IADD3", integer, alu, 0, 2.14e9, three(kI32), kWord,
            "add.s32 t, %1, %2; add.s32 %0, t, %3;", a + b + c, 1.4)
GPUSOAK_ROW("IADD3.X", integer, alu, 0, 5.67e8, three(kI32), kWord,
            "add.cc.u32 t, %1, %2; addc.cc.u32 t, t, %3; addc.cc.u32 t, t, %2; addc.u32 %0, t, 0;",
            add_with_carries({a, b, c, b}), 2.25)
GPUSOAK_ROW("IMAD.X", integer, fma, 0, 5.74e7, two(kI64), exact(kInt64), "add.s64 %0, %1, %2;", a + b, 0.75)
GPUSOAK_ROW("IMAD.IADD", integer, fma, 0, 2.47e7, two(kI32), kWord,
            "add.s32 t, %1, %2; prmt.b32 %0, t, 0, 0x0123;", swap_bytes(a + b))
GPUSOAK_ROW("VIADD", integer, fma, 90, 5.82e8, every(kI32), kWord,
            "add.s32 t, %1, 0x6a09e667; prmt.b32 %0, t, 0, 0x0123;", swap_bytes(a + 0x6a09e667))
GPUSOAK_ROW("IMAD", integer, fma, 0, 2.13e9, three(kI32), kWord,
            "mad.lo.s32 t, %1, %2, %3; mad.lo.s32 t, t, 0x2545f491, %1; mad.lo.s32 %0, t, 0x6c078965, %2;",
            ((a * b + c) * 0x2545f491 + a) * 0x6c078965 + b, 3)
GPUSOAK_ROW("IMAD.U32", integer, fma, 0, 2.63e8, every(kI32), kWord,
            "shl.b32 t, %1, 16; prmt.b32 %0, t, 0, 0x0123;", swap_bytes(a << 16))
GPUSOAK_ROW("IMAD.SHL.U32", integer, fma, 0, 6.1e7, every(kI32), kWord,
            "shl.b32 t, %1, 3; prmt.b32 %0, t, 0, 0x0123;", swap_bytes(a << 3))
GPUSOAK_ROW("IMAD.MOV", integer, fma, 0, 1.58e8, every(kI32), kWord,
            "neg.s32 t, %1; prmt.b32 %0, t, 0, 0x0123;", swap_bytes(-a))
GPUSOAK_ROW("IMAD.HI.U32", integer, fma, 0, 5.65e8, two(kI32), kWord,
            "mul.hi.u32 %0, %1, %2;", Word(uint64_t{a} * b >> 32))
GPUSOAK_ROW("IMAD.HI", integer, fma, 0, 0, two(kI32), kWord, "mul.hi.s32 %0, %1, %2;", Word(widen(a) * widen(b) >> 32))
GPUSOAK_ROW("IMAD.WIDE.U32", integer, fma, 0, 1.56e8, two(kI32), exact(kInt64),
            "mul.wide.u32 %0, %1, %2;", uint64_t{a} * b)
GPUSOAK_ROW("IMAD.WIDE", integer, fma, 0, 6.13e7, two(kI32), exact(kInt64),
            "mul.wide.s32 %0, %1, %2;", widen(a) * widen(b))
GPUSOAK_ROW("IDP.4A.S8.S8", integer, fma, 0, 0, three(kI32), kWord,
            "dp4a.s32.s32 %0, %1, %2, %3;", dot_of_bytes(a, b) + c)
GPUSOAK_ROW("LEA", integer, alu, 0, 1.4e8, two(kI64), exact(kInt64),
            "{.reg .b64 w; shl.b64 w, %1, 3; add.s64 %0, w, %2;}", (a << 3) + b, 0.5)
GPUSOAK_ROW("LEA.HI", integer, alu, 0, 1.12e7, two(kI32), kWord, "shr.u32 t, %1, 7; add.s32 %0, t, %2;", (a >> 7) + b)
GPUSOAK_ROW("LEA.HI.X", integer, alu, 0, 2e7, two(kI64), exact(kInt64),
            "{.reg .b64 w; shl.b64 w, %1, 7; add.s64 %0, w, %2;}", (a << 7) + b, 0.5)
GPUSOAK_ROW("SHF.L.U32", integer, alu, 0, 8.05e8, ordered(kI32), kWord,
            "and.b32 t, %2, 31; add.u32 t, t, 1; shl.b32 %0, %1, t;", Word(uint64_t{a} << (b % 32 + 1)))
GPUSOAK_ROW("SHF.R.U32.HI", integer, alu, 0, 4.38e8, ordered(kI32), kWord,
            "and.b32 t, %2, 31; add.u32 t, t, 1; shr.u32 %0, %1, t;", Word(uint64_t{a} >> (b % 32 + 1)))
GPUSOAK_ROW("SHF.R.S32.HI", integer, alu, 0, 4.95e6, ordered(kI32), kWord,
            "and.b32 t, %2, 31; add.u32 t, t, 1; shr.s32 %0, %1, t;", Word(widen(a) >> (b % 32 + 1)))
GPUSOAK_ROW("SHF.R.U32", integer, alu, 0, 3.67e6, ordered(kI32, 3), kWord,
            "and.b32 t, %2, 31; add.u32 t, t, 1; shf.r.clamp.b32 %0, %1, %3, t;",
            Word((uint64_t{c} << 32 | a) >> (b % 32 + 1)))
GPUSOAK_ROW("SHF.L.W.U32.HI", integer, alu, 0, 0, ordered(kI32, 3), kWord,
            "shf.l.wrap.b32 %0, %1, %3, %2;", Word((uint64_t{c} << 32 | a) << b % 32 >> 32))
GPUSOAK_ROW("SHF.L.U64.HI", integer, alu, 0, 3.89e7, ordered(kI64), exact(kInt64),
            "cvt.u32.u64 t, %2; and.b32 t, t, 63; shl.b64 %0, %1, t;", a << b % 64)
GPUSOAK_ROW("SHF.R.U64", integer, alu, 0, 1.96e5, ordered(kI64), exact(kInt64),
            "cvt.u32.u64 t, %2; and.b32 t, t, 63; shr.u64 %0, %1, t;", a >> b % 64)
GPUSOAK_ROW("LOP3.LUT", integer, alu, 0, 4.12e8, three(kI32), kWord, "lop3.b32 %0, %1, %2, %3, 0x6a;", (a & b) ^ c)
GPUSOAK_ROW("PRMT", integer, alu, 0, 6.11e8, three(kI32), kWord, "prmt.b32 %0, %1, %3, %2;", permute(a, c, b))
GPUSOAK_ROW("SEL", integer, alu, 0, 2.42e8, three(kI32), kWord,
            "setp.lt.s32 q, %3, 0; selp.b32 %0, %1, %2, q;", is_set(c) ? a : b)
GPUSOAK_ROW("IABS", integer, alu, 0, 0, every(kI32), kWord, "abs.s32 %0, %1;", is_set(a) ? -a : a)
GPUSOAK_ROW("VABSDIFF4.U8", integer, alu, 0, 0, two(kI32), kWord,
            "mov.b32 t, 0; vabsdiff4.u32.u32.u32 %0, %1, %2, t;", byte_distances(a, b))
GPUSOAK_ROW("POPC", integer, xu, 0, 9.06e4, every(kI32), kWord, "popc.b32 %0, %1;", std::popcount(a))
GPUSOAK_ROW("FLO.U32", integer, xu, 0, 4.53e4, every(kI32), kWord, "bfind.u32 %0, %1;", 31 - std::countl_zero(a))
GPUSOAK_ROW("BREV", integer, xu, 0, 0, every(kI32), kWord, "brev.b32 %0, %1;", reversed(a))
GPUSOAK_ROW("PLOP3.LUT", integer, alu, 0, 2.17e8, ordered(kI32, 3), kTruth,
            "setp.lt.s32 p, %1, 0; setp.lt.u32 s, %1, %2; setp.lt.s32 q, %3, 0; "
            "{.reg .pred v; and.pred v, p, s; or.pred p, p, s; and.pred p, p, q; or.pred p, p, v;}" GPUSOAK_TRUTH,
            is_set(a) + (a < b) + is_set(c) >= 2, 2)

// Comparisons of integers
GPUSOAK_ROW("ISETP.NE.AND", integer, alu, 0, 6.16e8, two(kI32), kTruth, "setp.ne.s32 p, %1, %2;" GPUSOAK_TRUTH, a != b)
GPUSOAK_ROW("ISETP.EQ.AND", integer, alu, 0, 2.49e7, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.eq.and.s32 p, %1, %2, q;" GPUSOAK_TRUTH, a == b && is_set(c))
GPUSOAK_ROW("ISETP.GE.AND", integer, alu, 0, 4.23e8, two(kI32), kTruth,
            "setp.ge.s32 p, %1, %2;" GPUSOAK_TRUTH, as_signed(a) >= as_signed(b))
GPUSOAK_ROW("ISETP.LT.AND", integer, alu, 0, 2.36e8, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.lt.and.s32 p, %1, %2, q;" GPUSOAK_TRUTH,
            as_signed(a) < as_signed(b) && is_set(c))
GPUSOAK_ROW("ISETP.GT.AND", integer, alu, 0, 6.54e7, two(kI32), kTruth,
            "setp.gt.s32 p, %1, %2;" GPUSOAK_TRUTH, as_signed(a) > as_signed(b))
GPUSOAK_ROW("ISETP.LE.AND", integer, alu, 0, 1.93e7, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.le.and.s32 p, %1, %2, q;" GPUSOAK_TRUTH,
            as_signed(a) <= as_signed(b) && is_set(c))
GPUSOAK_ROW("ISETP.GE.U32.AND", integer, alu, 0, 5.07e8, two(kI32), kTruth,
            "setp.ge.u32 p, %1, %2;" GPUSOAK_TRUTH, a >= b)
GPUSOAK_ROW("ISETP.LT.U32.AND", integer, alu, 0, 1.88e7, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.lt.and.u32 p, %1, %2, q;" GPUSOAK_TRUTH, a < b && is_set(c))
GPUSOAK_ROW("ISETP.GT.U32.AND", integer, alu, 0, 1.27e8, two(kI32), kTruth,
            "setp.gt.u32 p, %1, %2;" GPUSOAK_TRUTH, a > b)
GPUSOAK_ROW("ISETP.LE.U32.AND", integer, alu, 0, 2.5e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.le.and.u32 p, %1, %2, q;" GPUSOAK_TRUTH, a <= b && is_set(c))
GPUSOAK_ROW("ISETP.NE.U32.AND", integer, alu, 0, 4.54e7, two(kI64), kTruth,
            "setp.ne.u64 p, %1, %2;" GPUSOAK_TRUTH, a != b)
GPUSOAK_ROW("ISETP.EQ.U32.AND", integer, alu, 0, 3.69e6, three(kI64), kTruth,
            "setp.lt.s64 q, %3, 0; setp.eq.and.u64 p, %1, %2, q;" GPUSOAK_TRUTH, a == b && is_set(c))
GPUSOAK_ROW("ISETP.NE.OR", integer, alu, 0, 3.07e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.ne.or.s32 p, %1, %2, q;" GPUSOAK_TRUTH, a != b || is_set(c))
GPUSOAK_ROW("ISETP.EQ.OR", integer, alu, 0, 1.78e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.eq.or.s32 p, %1, %2, q;" GPUSOAK_TRUTH, a == b || is_set(c))
GPUSOAK_ROW("ISETP.GE.OR", integer, alu, 0, 2.16e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.ge.or.s32 p, %1, %2, q;" GPUSOAK_TRUTH,
            as_signed(a) >= as_signed(b) || is_set(c))
GPUSOAK_ROW("ISETP.GT.OR", integer, alu, 0, 1.78e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.gt.or.s32 p, %1, %2, q;" GPUSOAK_TRUTH,
            as_signed(a) > as_signed(b) || is_set(c))
GPUSOAK_ROW("ISETP.GE.U32.OR", integer, alu, 0, 2.82e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.ge.or.u32 p, %1, %2, q;" GPUSOAK_TRUTH, a >= b || is_set(c))
GPUSOAK_ROW("ISETP.LT.U32.OR", integer, alu, 0, 2.43e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.lt.or.u32 p, %1, %2, q;" GPUSOAK_TRUTH, a < b || is_set(c))
GPUSOAK_ROW("ISETP.GT.U32.OR", integer, alu, 0, 2.99e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.gt.or.u32 p, %1, %2, q;" GPUSOAK_TRUTH, a > b || is_set(c))
GPUSOAK_ROW("ISETP.LE.U32.OR", integer, alu, 0, 2.43e6, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.le.or.u32 p, %1, %2, q;" GPUSOAK_TRUTH, a <= b || is_set(c))
GPUSOAK_ROW("ISETP.NE.AND.EX", integer, alu, 0, 3.34e7, two(kI64), kTruth,
            "setp.ne.s64 p, %1, %2;" GPUSOAK_TRUTH, a != b)
GPUSOAK_ROW("ISETP.GE.AND.EX", integer, alu, 0, 2.31e7, two(kI64), kTruth,
            "setp.ge.s64 p, %1, %2;" GPUSOAK_TRUTH, as_signed(a) >= as_signed(b))
GPUSOAK_ROW("ISETP.LT.U32.AND.EX", integer, alu, 0, 1.76e7, three(kI64), kTruth,
            "setp.lt.s64 q, %3, 0; setp.lt.and.u64 p, %1, %2, q;" GPUSOAK_TRUTH, a < b && is_set(c))
GPUSOAK_ROW("ISETP.GE.U32.AND.EX", integer, alu, 0, 1.03e7, two(kI64), kTruth,
            "setp.ge.u64 p, %1, %2;" GPUSOAK_TRUTH, a >= b)
GPUSOAK_ROW("ISETP.EQ.OR.EX", integer, alu, 0, 3.64e6, three(kI64), kTruth,
            "setp.lt.s64 q, %3, 0; setp.eq.or.s64 p, %1, %2, q;" GPUSOAK_TRUTH, a == b || is_set(c))

// The uniform datapath
GPUSOAK_ROW("UIADD3", integer, uniform, 75, 6.96e9, three(kI32), kWord,
            "add.s32 t, %1, %2; add.s32 %0, t, %3;", a + b + c, 1.5)
GPUSOAK_ROW("UIADD3.X", integer, uniform, 75, 3.8e7, two(kI64), exact(kInt64), "add.s64 %0, %1, %2;", a + b)
GPUSOAK_ROW("UIMAD", integer, uniform, 75, 6.72e6, three(kI32), kWord, "mad.lo.s32 %0, %1, %2, %3;", a * b + c)
GPUSOAK_ROW("UIMAD.WIDE.U32", integer, uniform, 75, 8.01e6, two(kI32), exact(kInt64),
            "mul.wide.u32 %0, %1, %2;", uint64_t{a} * b)
GPUSOAK_ROW("UIMAD.WIDE", integer, uniform, 75, 2.75e6, two(kI32), exact(kInt64),
            "mul.wide.s32 %0, %1, %2;", widen(a) * widen(b))
GPUSOAK_ROW("ULEA", integer, uniform, 75, 9.9e6, two(kI32), kWord, "shl.b32 t, %1, 7; add.s32 %0, t, %2;", (a << 7) + b)
GPUSOAK_ROW("ULOP3.LUT", integer, uniform, 75, 3.91e7, three(kI32), kWord,
            "lop3.b32 %0, %1, %2, %3, 0x6a;", (a & b) ^ c)
GPUSOAK_ROW("UPRMT", integer, uniform, 75, 2.09e7, three(kI32), kWord, "prmt.b32 %0, %1, %3, %2;", permute(a, c, b))
GPUSOAK_ROW("USEL", integer, uniform, 75, 1.61e7, three(kI32), kWord,
            "setp.lt.s32 q, %3, 0; selp.b32 %0, %1, %2, q;", is_set(c) ? a : b)
GPUSOAK_ROW("USHF.L.U32", integer, uniform, 75, 3.23e6, ordered(kI32), kWord,
            "and.b32 t, %2, 31; add.u32 t, t, 1; shl.b32 %0, %1, t;", Word(uint64_t{a} << (b % 32 + 1)))
GPUSOAK_ROW("USHF.R.S32.HI", integer, uniform, 75, 1.19e7, ordered(kI32), kWord,
            "and.b32 t, %2, 31; add.u32 t, t, 1; shr.s32 %0, %1, t;", Word(widen(a) >> (b % 32 + 1)))
GPUSOAK_ROW("USHF.R.U32", integer, uniform, 75, 8.51e6, ordered(kI32, 3), kWord,
            "and.b32 t, %2, 31; add.u32 t, t, 1; shf.r.clamp.b32 %0, %1, %3, t;",
            Word((uint64_t{c} << 32 | a) >> (b % 32 + 1)))
GPUSOAK_ROW("UISETP.EQ.AND", integer, uniform, 75, 4.28e8, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.eq.and.s32 p, %1, %2, q;" GPUSOAK_UNIFORM_TRUTH, a == b && is_set(c))
GPUSOAK_ROW("UISETP.NE.AND", integer, uniform, 75, 2.03e8, two(kI32), kTruth,
            "setp.ne.s32 p, %1, %2;" GPUSOAK_UNIFORM_TRUTH, a != b)
GPUSOAK_ROW("UISETP.GE.AND", integer, uniform, 75, 1.76e7, two(kI32), kTruth,
            "setp.ge.s32 p, %1, %2;" GPUSOAK_UNIFORM_TRUTH, as_signed(a) >= as_signed(b))
GPUSOAK_ROW("UISETP.GE.U32.AND", integer, uniform, 75, 4.46e7, two(kI32), kTruth,
            "setp.ge.u32 p, %1, %2;" GPUSOAK_UNIFORM_TRUTH, a >= b)
GPUSOAK_ROW("UISETP.LT.U32.AND", integer, uniform, 75, 2.46e7, three(kI32), kTruth,
            "setp.lt.s32 q, %3, 0; setp.lt.and.u32 p, %1, %2, q;" GPUSOAK_UNIFORM_TRUTH, a < b && is_set(c))
GPUSOAK_ROW("UISETP.GT.U32.AND", integer, uniform, 75, 5.09e6, two(kI32), kTruth,
            "setp.gt.u32 p, %1, %2;" GPUSOAK_UNIFORM_TRUTH, a > b)
GPUSOAK_ROW("UISETP.GE.U32.AND.EX", integer, uniform, 75, 3.95e7, two(kI64), kTruth,
            "setp.ge.u64 p, %1, %2;" GPUSOAK_UNIFORM_TRUTH, a >= b)

// Minimum and maximum
GPUSOAK_ROW("FMNMX", min_max, alu, 0, 0, two(kF32), kFloat, "min.f32 %0, %1, %2;", least(a, b))
GPUSOAK_ROW("FMNMX.FTZ", min_max, alu, 0, 3.36e8, two(kF32), kFloat,
            "max.ftz.f32 %0, %1, %2;", most(flush(a), flush(b)))
GPUSOAK_ROW("FMNMX.NAN", min_max, alu, 80, 0, two(kF32), kFloat,
            "max.NaN.f32 %0, %1, %2;", std::isunordered(a, b) ? kNan : most(a, b))
GPUSOAK_ROW("HMNMX2", min_max, alu, 80, 0, two(kH2), exact(kFp16Pair), "max.f16x2 %0, %1, %2;", most(a, b))
GPUSOAK_ROW("HMNMX2.BF16_V2", min_max, alu, 80, 0, two(kB2), exact(kBf16Pair), "max.bf16x2 %0, %1, %2;", most(a, b))
GPUSOAK_ROW("VIMNMX", min_max, alu, 0, 9.91e6, two(kI32), kWord,
            "max.s32 %0, %1, %2;", std::max(as_signed(a), as_signed(b)))
GPUSOAK_ROW("VIMNMX.U32", min_max, alu, 0, 0, two(kI32), kWord, "min.u32 %0, %1, %2;", std::min(a, b))

// Conversions
GPUSOAK_ROW("F2FP.BF16.F32.PACK_AB", convert, alu, 80, 9.62e8, two(kF32), exact(kBf16Pair),
            "cvt.rn.bf16x2.f32 %0, %1, %2;", Bf16Pair::of(b, a))
GPUSOAK_ROW("F2FP.F16.F32.PACK_AB", convert, alu, 80, 0, two(kF32), exact(kFp16Pair),
            "cvt.rn.f16x2.f32 %0, %1, %2;", Fp16Pair::of(b, a))
GPUSOAK_ROW("F2FP.SATFINITE.E4M3.F32.PACK_AB_MERGE_C", convert, alu, 89, 0, two(kF32), exact(kE4m3Pair),
            "cvt.rn.satfinite.e4m3x2.f32 h, %1, %2; cvt.u32.u16 %0, h;", pack_fp8(__NV_E4M3, b, a))
GPUSOAK_ROW("F2FP.F16.E4M3.UNPACK_B", convert, alu, 89, 0, every(kI32, 16), exact(kFp16Pair),
            "cvt.u16.u32 h, %1; cvt.rn.f16x2.e4m3x2 %0, h;", unpack_fp8(__NV_E4M3, a))
GPUSOAK_ROW("F2FP.SATFINITE.E5M2.F32.PACK_AB_MERGE_C", convert, alu, 89, 0, two(kF32), exact(kE5m2Pair),
            "cvt.rn.satfinite.e5m2x2.f32 h, %1, %2; cvt.u32.u16 %0, h;", pack_fp8(__NV_E5M2, b, a))
GPUSOAK_ROW("F2FP.F16.E5M2.UNPACK_B", convert, alu, 89, 0, every(kI32, 16), exact(kFp16Pair),
            "cvt.u16.u32 h, %1; cvt.rn.f16x2.e5m2x2 %0, h;", unpack_fp8(__NV_E5M2, a))
GPUSOAK_ROW("F2FP.TF32.F32.PACK_B", convert, alu, 90, 0, every(kF32), kFloat, "cvt.rn.tf32.f32 %0, %1;", to_tf32(a))
GPUSOAK_ROW("HADD2.F32", convert, fp16, 0, 0, every(kH2, 16), kFloat,
            "cvt.u16.u32 h, %1; cvt.f32.f16 %0, h;", float(a.low))
GPUSOAK_ROW("I2FP.F32.S32", convert, alu, 0, 1.86e6, every(kI32), kFloat, "cvt.rn.f32.s32 %0, %1;", float(as_signed(a)))
GPUSOAK_ROW("I2FP.F32.U32", convert, alu, 0, 0, every(kI32), kFloat, "cvt.rn.f32.u32 %0, %1;", float(a))
GPUSOAK_ROW("I2F.U32.RP", convert, xu, 0, 1.98e6, every(kI32), kFloat, "cvt.rp.f32.u32 %0, %1;", to_float_upward(a))
GPUSOAK_ROW("I2F.F64.S64", convert, xu, 0, 0, one(kI64), kDouble, "cvt.rn.f64.s64 %0, %1;", double(as_signed(a)))
GPUSOAK_ROW("F2I.NTZ", convert, xu, 0, 1.1e6, every(kF32), kWord,
            "cvt.rni.s32.f32 %0, %1;", to_integer<int32_t>(std::rint(a)))
GPUSOAK_ROW("F2I.FTZ.U32.TRUNC.NTZ", convert, xu, 0, 2.01e6, every(kF32), kWord,
            "cvt.rzi.ftz.u32.f32 %0, %1;", to_integer<Word>(std::trunc(a)))
GPUSOAK_ROW("F2I.S64.F64.TRUNC", convert, xu, 0, 0, one(kF64), exact(kInt64),
            "cvt.rzi.s64.f64 %0, %1;", to_integer<int64_t>(std::trunc(a)))
GPUSOAK_ROW("F2F.F32.F64", convert, xu, 0, 2.75e6, one(kF64), kFloat, "cvt.rn.f32.f64 %0, %1;", bits_as<Word>(float(a)))
GPUSOAK_ROW("F2F.F64.F32", convert, xu, 0, 0, every(kF32), kDouble, "cvt.f64.f32 %0, %1;", double(a))
GPUSOAK_ROW("FRND", convert, xu, 0, 1.1e6, every(kF32), kFloat, "cvt.rni.f32.f32 %0, %1;", std::rint(a))
GPUSOAK_ROW("FRND.FLOOR", convert, xu, 0, 0, every(kF32), kFloat, "cvt.rmi.f32.f32 %0, %1;", std::floor(a))

// Division
GPUSOAK_ROW("FCHK", divide_sqrt, xu, 0, 1.76e8, two(Values::fp32_quotient), kFloat, "div.rn.f32 %0, %1, %2;", a / b)

// Special functions
GPUSOAK_ROW("MUFU.EX2", approximate, xu, 0, 7.09e8, every(kF32), near(kFp32, 0x1p-18, 0x1p-125),
            "ex2.approx.ftz.f32 %0, %1;", std::exp2(a))
GPUSOAK_ROW("MUFU.LG2", approximate, xu, 0, 3.04e5, every(kF32), near(kFp32, 0x1p-18, 0x1p-18),
            "lg2.approx.ftz.f32 %0, %1;", std::log2(flush(a)))
GPUSOAK_ROW("MUFU.RCP", approximate, xu, 0, 2.14e8, every(kF32), near(kFp32, 0x1p-18, 0x1p-125),
            "rcp.approx.ftz.f32 %0, %1;", 1 / flush(a))
GPUSOAK_ROW("MUFU.RSQ", approximate, xu, 0, 7.16e7, every(kF32), near(kFp32, 0x1p-18, 0x1p-125),
            "rsqrt.approx.ftz.f32 %0, %1;", 1 / std::sqrt(flush(a)))
GPUSOAK_ROW("MUFU.SQRT", approximate, xu, 0, 0, every(kF32), near(kFp32, 0x1p-18, 0x1p-125),
            "sqrt.approx.ftz.f32 %0, %1;", std::sqrt(flush(a)))
GPUSOAK_ROW("MUFU.SIN", approximate, xu, 0, 0, every(kF32), near(kFp32, 0x1p-18, 0x1p-18),
            "sin.approx.ftz.f32 %0, %1;", within_a_turn(a, std::sin(a)))
GPUSOAK_ROW("MUFU.COS", approximate, xu, 0, 0, every(kF32), near(kFp32, 0x1p-18, 0x1p-18),
            "cos.approx.ftz.f32 %0, %1;", within_a_turn(a, std::cos(a)))
GPUSOAK_ROW("MUFU.TANH", approximate, xu, 75, 0, every(kF32), near(kFp32, 0x1p-9, 0x1p-125),
            "tanh.approx.f32 %0, %1;", std::tanh(a))
GPUSOAK_ROW("MUFU.EX2.F16", approximate, xu, 75, 0, every(kH2, 16), near(kFp16, 0x1p-7, 0x1p-22),
            "cvt.u16.u32 h, %1; ex2.approx.f16 k, h; cvt.u32.u16 %0, k;", Fp16Pair::of(std::exp2(a.low), 0))
GPUSOAK_ROW("MUFU.TANH.F16", approximate, xu, 75, 0, every(kH2, 16), near(kFp16, 0x1p-8, 0x1p-8),
            "cvt.u16.u32 h, %1; tanh.approx.f16 k, h; cvt.u32.u16 %0, k;", Fp16Pair::of(std::tanh(a.low), 0))
GPUSOAK_ROW("MUFU.RCP64H", approximate, xu, 0, 0, every(kI32), near(kFp64High, 0x1p-16, 0x1p-1021),
            "{.reg .b64 w; mov.b64 w, {0, %1}; rcp.approx.ftz.f64 w, w; mov.b64 {t, %0}, w;}",
            high_word(1 / from_high_word(a)))
GPUSOAK_ROW("MUFU.RSQ64H", approximate, xu, 0, 0, every(kI32), near(kFp64High, 0x1p-16, 0x1p-1021),
            "{.reg .b64 w; mov.b64 w, {0, %1}; rsqrt.approx.ftz.f64 w, w; mov.b64 {t, %0}, w;}",
            high_word(1 / std::sqrt(from_high_word(a))))

// Between lanes
GPUSOAK_ROW("SHFL.BFLY", shuffle, lsu, 0, 2.59e7, ordered(kI32), kWord,
            "shfl.sync.bfly.b32 %0, %1, %2, 31, -1;", warp.a(lane ^ b % 32))
GPUSOAK_ROW("SHFL.IDX", shuffle, lsu, 0, 1.99e7, ordered(kI32), kWord,
            "shfl.sync.idx.b32 %0, %1, %2, 31, -1;", warp.a(b % 32))
GPUSOAK_ROW("SHFL.DOWN", shuffle, lsu, 0, 7.22e6, ordered(kI32), kWord,
            "shfl.sync.down.b32 %0, %1, %2, 31, -1;", warp.a(lane + b % 32 < 32 ? lane + b % 32 : lane))
GPUSOAK_ROW("SHFL.UP", shuffle, lsu, 0, 0, ordered(kI32), kWord,
            "shfl.sync.up.b32 %0, %1, %2, 0, -1;", warp.a(lane >= b % 32 ? lane - b % 32 : lane))
GPUSOAK_ROW("VOTE.ANY", shuffle, alu, 0, 0, two(kI32), kWord,
            "setp.lt.u32 p, %1, %2; vote.sync.ballot.b32 %0, p, -1;", warp.ballot_of_less())
GPUSOAK_ROW("VOTEU.ANY", shuffle, uniform, 75, 1.82e6, two(kI32), kWord,
            "setp.lt.u32 p, %1, %2; vote.sync.ballot.b32 %0, p, -1;", warp.ballot_of_less())
GPUSOAK_ROW("MATCH.ANY", shuffle, lsu, 0, 0, every(kI32), kWord,
            "shr.u32 t, %1, 30; match.any.sync.b32 %0, t, -1;", warp.lanes_whose_top_bits_are(a >> 30))
GPUSOAK_ROW("REDUX.SUM", shuffle, lsu, 80, 0, every(kI32), kWord, "redux.sync.add.u32 %0, %1, -1;", warp.sum())
