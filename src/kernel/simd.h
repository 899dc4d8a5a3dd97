// One set of vector operations over AVX-512, AVX2, NEON and plain C. Only machine.c includes this.
// A register holds Wide (float64) or Narrow (float32) lanes, and most macros take either.
#pragma once

#include <math.h>
#include <stdint.h>

#if defined(TLU_ISA_AVX512)
#define ISA avx512
#define VECTOR_BYTES 64
#define REGISTERS 16
#define INTRINSIC(name, type) _mm512_##name##_##type
#define ROUND(type) INTRINSIC(roundscale, type)
#define NARROWED(lo, hi)                                                                           \
    _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(lo)), _mm512_cvtpd_ps(hi), 1)
#define WIDENED(x, half) _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, half))
#define ANY_BIT(bits) (_mm512_test_epi64_mask((__m512i)(bits), (__m512i)(bits)) != 0)
#define ESTIMATE(function, accuracy) Sleef_##function##d8_##accuracy##avx512f
#elif defined(TLU_ISA_AVX2)
#define ISA avx2
#define VECTOR_BYTES 32
#define REGISTERS 12
#define INTRINSIC(name, type) _mm256_##name##_##type
#define ROUND(type) INTRINSIC(round, type)
#define NARROWED(lo, hi) _mm256_set_m128(_mm256_cvtpd_ps(hi), _mm256_cvtpd_ps(lo))
#define WIDENED(x, half) _mm256_cvtps_pd(_mm256_extractf128_ps(x, half))
#define ANY_BIT(bits) (!_mm256_testz_si256((__m256i)(bits), (__m256i)(bits)))
#define ESTIMATE(function, accuracy) Sleef_##function##d4_##accuracy##avx2
#elif defined(TLU_ISA_NEON)
#define ISA neon
#define VECTOR_BYTES 16
#define REGISTERS 16
#define INTRINSIC(name, type) v##name##q_##type
#define NARROWED(lo, hi) vcvt_high_f32_f64(vcvt_f32_f64(lo), hi)
#define WIDENED(x, half) ((half) ? vcvt_high_f64_f32(x) : vcvt_f64_f32(vget_low_f32(x)))
#define ANY_BIT(bits) (vmaxvq_u32((uint32x4_t)(bits)) != 0)
#define ESTIMATE(function, accuracy) Sleef_##function##d2_##accuracy##advsimd
#else
#define ISA scalar
#define VECTOR_BYTES 16
#define REGISTERS 8
#endif

#ifdef TLU_SMALL_TILE
#undef REGISTERS
#define REGISTERS 2
#endif

#define VECTOR(Lane) Lane __attribute__((vector_size(VECTOR_BYTES), may_alias))
typedef VECTOR(double) Wide;
typedef VECTOR(float) Narrow;
typedef VECTOR(int64_t) Bits;
typedef double Unaligned __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(8)));

enum { WIDE_LANES = VECTOR_BYTES / 8, TILE = REGISTERS * WIDE_LANES };

// Subtracting +0 changes no value, not even -0.
#define SPLAT(Vector, scalar) ((scalar) - (Vector){0})
#define BLEND(mask, yes, no)                                                                       \
    ((__typeof__(no))(((Bits)(mask) & (Bits)(yes)) | (~(Bits)(mask) & (Bits)(no))))

#if defined(TLU_ISA_AVX512) || defined(TLU_ISA_AVX2)

#include <immintrin.h>
#include <sleef.h>

#define EITHER(name, x) _Generic((x)[0], double : INTRINSIC(name, pd), float : INTRINSIC(name, ps))
#define ROUNDED(x, mode)                                                                           \
    __builtin_choose_expr(sizeof(x)[0] == 8, ROUND(pd)((Wide)(x), (mode) | _MM_FROUND_NO_EXC),     \
                          ROUND(ps)((Narrow)(x), (mode) | _MM_FROUND_NO_EXC))

// These are b < a ? b : a and b > a ? b : a, so they give a if either is NaN.
#define LESSER(a, b) EITHER(min, a)(b, a)
#define GREATER(a, b) EITHER(max, a)(b, a)
#define MULTIPLY_ADD(a, b, c) EITHER(fmadd, a)(a, b, c)
#define SQRT(x) EITHER(sqrt, x)(x)
#define FLOOR(x) ROUNDED(x, _MM_FROUND_TO_NEG_INF)
#define CEIL(x) ROUNDED(x, _MM_FROUND_TO_POS_INF)
#define TRUNC(x) ROUNDED(x, _MM_FROUND_TO_ZERO)
#define RINT(x) ROUNDED(x, _MM_FROUND_TO_NEAREST_INT)

#elif defined(TLU_ISA_NEON)

#include <arm_neon.h>
#include <sleef.h>

#define EITHER(name, x)                                                                            \
    _Generic((x)[0], double : INTRINSIC(name, f64), float : INTRINSIC(name, f32))

// These must give a if either is NaN, or if both are zeros. NEON's own minimum and maximum do not:
// they put -0 below +0, and give either every NaN (vminq) or none (vminnmq).
#define LESSER(a, b) BLEND((b) < (a), b, a)
#define GREATER(a, b) BLEND((b) > (a), b, a)
#define MULTIPLY_ADD(a, b, c) EITHER(fma, a)(c, a, b)
#define SQRT(x) EITHER(sqrt, x)(x)
#define FLOOR(x) EITHER(rndm, x)(x)
#define CEIL(x) EITHER(rndp, x)(x)
#define TRUNC(x) EITHER(rnd, x)(x)
#define RINT(x) EITHER(rndn, x)(x)

#else

#define LANEWISE(function, x)                                                                      \
    __extension__({                                                                                \
        __typeof__(x) lanes = (x);                                                                 \
        for (size_t lane = 0; lane < VECTOR_BYTES / sizeof lanes[0]; lane++)                       \
            lanes[lane] = _Generic(lanes[0], double                                                \
                                   : (function), float                                             \
                                   : function##f)(lanes[lane]);                                    \
        lanes;                                                                                     \
    })

#define LESSER(a, b) BLEND((b) < (a), b, a)
#define GREATER(a, b) BLEND((b) > (a), b, a)
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define SQRT(x) LANEWISE(sqrt, x)
#define FLOOR(x) LANEWISE(floor, x)
#define CEIL(x) LANEWISE(ceil, x)
#define TRUNC(x) LANEWISE(trunc, x)
#define RINT(x) LANEWISE(rint, x)
#define NARROWED(lo, hi) ((Narrow){(float)(lo)[0], (float)(lo)[1], (float)(hi)[0], (float)(hi)[1]})
#define WIDENED(x, half) ((Wide){(x)[2 * (half)], (x)[2 * (half) + 1]})
#define ANY_BIT(bits) (((bits)[0] | (bits)[1]) != 0)

#endif

// A mask's set lanes are NaNs, so or-ing it in makes those lanes NaN.
#define NAN_WHERE(mask, x) ((__typeof__(x))((Bits)(mask) | (Bits)(x)))
#define ONE_WHERE(mask, like) ((__typeof__(like))((Bits)(mask) & (Bits)SPLAT(__typeof__(like), 1)))
#define MAGNITUDE(x) ((__typeof__(x))((Bits)(x) & ~(Bits)(-(__typeof__(x)){0})))
