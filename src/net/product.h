// Convolutions and matrix products.
#pragma once

#include "src/net/net.h"

enum { TLU_LEFT, TLU_RIGHT, TLU_LEFT_ZERO, TLU_RIGHT_ZERO, TLU_BIAS }; // their operands

// The shape of NumPy's matmul, in place. False if the operands disagree.
bool tlu_matmul_shape(TluShape *a, const TluShape *b);

// Restates a field of the left or the right operand as a field of the result. NULL if it varies
// within a sum, or in a convolution's input along any axis but the channels.
const TluField *tlu_product_restate(TluArena *arena, const TluNetNode *node, int operand,
                                    const TluField *field);

// How many terms each sum has. It is negative if that is unknown.
double tlu_product_terms(const TluNetNode *node);

// The rank that a convolution or a product takes an operand to have, even if its own is unknown.
int tlu_product_rank(const TluNetNode *node, int operand);
