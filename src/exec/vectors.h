// For the executor's plain loops, which the compiler vectorises.
#pragma once

// As TLU_VECTORISED, with a clone for AVX-512 too. GCC can choose one that has the instructions for
// bytes only from version 12 on.
#if defined(__x86_64__) && __GNUC__ >= 12
#define TLU_WIDE_VECTORS __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#include "src/base/clones.h"
#define TLU_WIDE_VECTORS TLU_VECTORISED
#endif

// For what those loops call, since the compiler does not otherwise inline into every clone.
#define TLU_INLINE static inline __attribute__((always_inline))
