// A goal is what one search aims at: to bring some element of a node into an interval.
#pragma once

#include <math.h>

#include "src/net/net.h"

typedef struct {
    uint32_t node;
    bool compares; // it is instead to give the node another top-1 than it has with no tables
    // If an end is infinite, the search goes as far as it can toward that end. Both may be.
    double lo, hi;
} TluGoal;

#define TLU_NO_SCORE (-INFINITY)

// It is 1 or -1 for a goal that has an infinite end, and otherwise 0.
static inline int tlu_goal_direction(const TluGoal *goal) {
    return goal->hi == INFINITY ? 1 : goal->lo == -INFINITY ? -1 : 0;
}

// The best score of any value from `lo` to `hi`. It is the value in the goal's direction, or else
// the negated distance from the goal.
static inline double tlu_goal_score(const TluGoal *goal, double lo, double hi) {
    int direction = tlu_goal_direction(goal);
    return direction > 0 ? hi : direction < 0 ? -lo : MIN(MIN(hi - goal->lo, goal->hi - lo), 0);
}

// How far a score falls short of the goal. It is 0 if the goal is met.
static inline double tlu_goal_distance(const TluGoal *goal, double score) {
    int direction = tlu_goal_direction(goal);
    return MAX((direction > 0 ? goal->lo : direction < 0 ? -goal->hi : 0) - score, 0);
}

static inline bool tlu_goal_is_met(const TluGoal *goal, double score) {
    return goal->compares ? score > 0 : score > TLU_NO_SCORE && tlu_goal_distance(goal, score) == 0;
}
