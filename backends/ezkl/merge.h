// Merges the equal nodes of a printed model. tract would do so itself, and where they have two
// operands it can drop both.
#pragma once

#include "io/onnx/make.h"

// The last node of each output is kept. Constants are not shared, but unused ones are removed.
void tlu_ezkl_merge(TluMaker *maker, const GPtrArray *outputs);
