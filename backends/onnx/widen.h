// An export's constants are made for one size of batch. Most broadcast over any as they are, but
// not those that are concatenated with it, nor those that vary along an axis that it is merged
// into.
#pragma once

#include "io/onnx/make.h"

// Repeats `x`, which holds the value for the size that was analysed, for every sample at run time.
const char *tlu_export_repeat(TluMaker *maker, const TluGraph *graph, const TluValue *value,
                              const char *x);

// Repeats each such constant of the exported model for every sample, at run time. `original` is the
// graph that was analysed.
bool tlu_export_widen(TluOnnx *onnx, const TluGraph *original, GError **error);
