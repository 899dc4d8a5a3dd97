// Turns what a user asks about a net into goals. A question is answered by the records of its
// goals.
#pragma once

#include "verify/results.h"
#include "verify/witness/goal.h"

typedef enum {
    TLU_ASK_EXTREMES,     // of a site's input; its goals are the low end and the high one
    TLU_ASK_RANGE,        // whether a tensor can leave a range; likewise
    TLU_ASK_FAILURE,      // whether an input can make a failure of the verdict come true
    TLU_ASK_DISAGREEMENT, // whether the tables can change the top-1
} TluQuestionKind;

typedef struct {
    TluQuestionKind kind;
    const char *name;    // of the site, the tensor, or the node that fails
    const TluSite *site; // whose input it is about, or NULL
    uint32_t input;
    const char *reason;    // of a failure
    double lo, hi;         // of a range
    uint32_t first, count; // its goals; it has none if it cannot be searched
} TluQuestion;

typedef struct {
    TluArena *arena;
    TluNet *net; // a copy of the artifact's, with more nodes that watch it
    const TluPlan *plan;
    GArray *questions, *goals;
    GHashTable *views; // of the tensors that a range may name
} TluQuestions;

// It starts with the extremes of each site.
TluQuestions tlu_questions_start(TluArena *arena, const TluNet *net, const TluPlan *plan);

void tlu_ask_range(TluQuestions *self, const TluAssumption *range);

// Asks about each risk, and each site's overflows and undefined points.
void tlu_ask_failures(TluQuestions *self, const TluResults *results);

// Fails if the net's first output has no rows of scores.
bool tlu_ask_disagreement(TluQuestions *self, GError **error);

// The input that a range is given for, or NULL if it is for an inner tensor.
const TluNetNode *tlu_input_named(const TluNet *net, const char *name);
