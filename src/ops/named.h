// The elementwise ops as functions of one number, for those who have a name and no model.
#pragma once

#include "src/ops/op.h"

// Emits the op of this name, in any letter case, in float64. Fails if there is none of one input,
// or it lacks one of the attributes.
bool tlu_emit_named(TluBuilder *builder, const char *name, TluAttribute *attributes, uint32_t count,
                    TluRef *x, GError **error);
