// Spells out the norms, in the pattern that normalizer.h knows.
#pragma once

#include "src/ops/splice.h"

// onnxruntime's own forms of LayerNorm and RMSNorm.
extern const TluOp TLU_CONTRIB_NORM_OPS[];

// Normalizes the axes from `first_axis` on. `epsilon` is for an origin that has no such attribute.
TluValue *tlu_splice_normalized(TluSplice *splice, TluValue *x, int64_t first_axis, bool centres,
                                float epsilon);

// x * gain + bias. The bias may be NULL.
TluValue *tlu_splice_affine(TluSplice *splice, TluValue *x, TluValue *gain, TluValue *bias);
