// Judges a node's value by a goal, and chooses the elements that the next step is to push.
#pragma once

#include "verify/witness/goal.h"

typedef struct {
    double score;
    int64_t element; // that has it
    int64_t rival;   // for a goal that compares: the element that is to overtake that one
    double gap;      // by how much the element is to rise, or to gain on the rival
} TluAim;

// The best element. `ceiling` may be NULL. Otherwise elements that could not meet the goal are
// passed over, unless all are so.
TluAim tlu_aim_best(const TluGoal *goal, const TluTensor *value, const TluField *ceiling);

// The element that is likely to go furthest in the goal's direction. With `random`, it is one of
// the likeliest.
int64_t tlu_aim_likeliest(const TluGoal *goal, const TluTensor *value, const TluField *ceiling,
                          GRand *random);

// The score where the two answers differ only because the first of equal elements wins.
#define TLU_BY_A_TIE 0x1p-1000

// Scores by the smaller of two margins: that of the exact top-1 over a rival in `exact`, and that
// of the rival over it in `value`. Rows lie along the last axis that has more than one element.
TluAim tlu_aim_apart(const TluTensor *value, const TluTensor *exact);

// The place of the first greatest element in the row that holds `element`.
int64_t tlu_top_of_row(const TluTensor *value, int64_t element);
