// An export's constants are made for one size of batch. Most broadcast over any as they are, but
// not those that are concatenated with it, nor those that vary along an axis that it is merged
// into.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"

// Repeats each such constant of the exported model for every sample, at run time. `original` is the
// graph that was analysed.
bool tlu_export_widen(TluOnnx *onnx, const TluGraph *original, GError **error);
