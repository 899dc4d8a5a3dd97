// The state of a lowering by ezkl's rules, shared by the files of this folder.
//
// It has two modes. One reads a model as ezkl would, and gives a node a doubt wherever ezkl's
// treatment of it has not been tested. The other repairs: it is free to choose, since the export
// spells out whatever it chose. Either way, each integer node is one op of ezkl, and has a label.
#pragma once

#include "src/lower/fixed/fixer.h"

// What is known of the sign of a tensor's real values. Later entries promise more.
typedef enum { TLU_ANY_SIGN, TLU_NOT_NEGATIVE, TLU_POSITIVE } TluSign;

// One for each value of the float graph.
typedef struct {
    TluSign sign;
    bool is_inverted; // a Reciprocal reads it
    bool is_sliced;   // tract may cut it into slices, and its operands too
    TluHeld rebased;  // its integer at the target scale or below, once something has asked
} TluEzklFacts;

typedef struct {
    TluFixer *fixer;
    bool repairs;
    TluEzklFacts *facts;
    GHashTable *constants; // see constants.h
    unsigned rebases;      // of the current node so far, and its lookup if it has one
} TluEzkl;

// Gives the current node a doubt, unless it has one.
static inline void tlu_ezkl_doubt(const TluEzkl *self, const char *doubt) {
    TluNode *node = (TluNode *)self->fixer->node;
    node->doubt = node->doubt ? node->doubt : doubt;
}
