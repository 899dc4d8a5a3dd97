// For a plain loop that the compiler vectorises, outside the kernels.
#pragma once

// The loader picks the clone that the processor can run. All give the same values.
#ifdef __x86_64__
#define TLU_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define TLU_VECTORISED
#endif
