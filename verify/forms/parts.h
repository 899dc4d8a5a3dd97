// `prove` for a sum or a product, part by part. If each term is its operand to the bit, and the
// outer function is the model's on all that the terms can combine to, then the form is right on
// every pair of inputs, and no pair need be visited. docs/forms.md has the argument.
#pragma once

#include "src/forms/form.h"
#include "src/tables/slices.h"

// Belongs to one thread, and to `arena`. `program` must outlive it. NULL if it is no join.
typedef struct TluPartsProver TluPartsProver;
TluPartsProver *tlu_parts_prover_new(TluArena *arena, const TluKernel *kernel,
                                     const TluProgram *program);

// Whether the form equals the function on the whole of `windows`. It may wrongly say no.
bool tlu_parts_prove(TluPartsProver *prover, const TluForm *form, const double *params,
                     const TluRange *windows);

// Holds every value of the form on the slice.
TluRange tlu_join_range(const TluForm *form, const TluSlice *slice);
