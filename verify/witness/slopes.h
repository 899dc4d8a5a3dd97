// Slopes for the ops that work element by element. These are staircases, which have no useful
// derivative, so each slope is a secant across a few steps. Where the function is flat, a share of
// the gradient may still leak through, so that a saturated element can be brought back.
#pragma once

#include "src/exec/executor.h"
#include "verify/witness/sum.h"

// What is known in advance of each cell of a site.
typedef struct TluSiteSlopes TluSiteSlopes;

const TluSiteSlopes *tlu_site_slopes_new(TluArena *arena, const TluExecution *execution,
                                         const TluNetNode *node, GError **error);

// One step of a backward pass.
typedef struct {
    TluArena *arena; // is freed after the step
    const TluExecutor *executor;
    const TluNetNode *node;
    const TluTensor *const *values; // of all the nodes
    const TluField *gradient;       // at the node's result
    uint32_t operand;
    TluSum *sum; // the gradient at that operand, which the step adds to
    double leak; // that share
} TluBackStep;

// The values of the node's operands, in a list that the caller may change.
const TluTensor **tlu_step_operands(const TluBackStep *at);

bool tlu_back_through_site(const TluSiteSlopes *slopes, const TluBackStep *at, GError **error);

// For a `compute` or a `select`.
bool tlu_back_through_program(const TluBackStep *at, GError **error);
