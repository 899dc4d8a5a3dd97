// The adjoint of a product carries a gradient from its result back to an operand. It is a product
// too, and runs on the exact kernels. So a search takes the same path on every processor.
#pragma once

#include "src/net/net.h"
#include "verify/witness/sum.h"

typedef struct TluAdjoint TluAdjoint;

// For a convolution or a matmul, and its left or right operand. It belongs to `arena`.
const TluAdjoint *tlu_adjoint_new(TluArena *arena, const TluNetNode *node, int operand,
                                  GError **error);

// Adds to `sum`, which has the operand's shape. `other` is the value of the other operand.
bool tlu_adjoint_add(const TluAdjoint *adjoint, const TluField *gradient, const TluTensor *other,
                     TluSum *sum, GError **error);

// For a product by constant weights: how far each sum can move when each element of the other
// operand moves by as much as its element of `widths`.
const TluTensor *tlu_product_spread(TluArena *arena, const TluNetNode *node,
                                    const TluTensor *widths, GError **error);
