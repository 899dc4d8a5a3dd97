// onnxruntime's quantizer, given a norm that is spelt out, quantizes its variance and rounds its
// epsilon to 0. So the model can divide by 0, and quantize an infinity or a NaN.
#pragma once

#include "src/lower/state.h"

// As tlu_trace. If `result` quantizes such a quotient, its site never sees the divisor 0, and the
// net gives for that what onnxruntime does.
bool tlu_trace_quotient(TluPartition *partition, TluValue *result, const TluSource **source,
                        GError **error);
