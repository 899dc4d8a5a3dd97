// For plain loops that the compiler vectorises, outside the kernels.
#pragma once

// The loader picks the clone that the processor can run. All give the same values. GCC can choose
// one with all of AVX-512's instructions only from version 12 on. Clang 14 gives a cloned function
// no symbol that another file can call.
#if !defined(__x86_64__) || defined(__clang__)
#define TLU_VECTORISED
#elif __GNUC__ >= 12
#define TLU_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define TLU_VECTORISED __attribute__((target_clones("avx2", "default")))
#endif

// For what those loops call, since the compiler does not otherwise inline into every clone.
#define TLU_INLINE static inline __attribute__((always_inline))
