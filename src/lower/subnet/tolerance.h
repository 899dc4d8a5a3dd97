// How closely a subnet must follow each float tensor. This only guides the choice of widths: the
// error that results is proved separately.
#pragma once

#include "src/ops/normalizer.h"
#include "src/tables/plan.h"

typedef struct {
    // A small share of the least change in the value that is likely to move a later quantizer by a
    // step. It is 0 where nothing may be approximated, since some path reaches no quantizer.
    double tolerance;
    int refinements; // of a quantizer's result: how often its subnet has been made finer
    bool is_part;    // it is read only within a normalizer that is spelt out, and may be a subnet
} TluDemand;

// One for each value.
TluDemand *tlu_find_tolerances(TluArena *arena, TluGraph *graph, const TluSettings *settings);

// The tolerance of a normalizer's input, given that of its result.
double tlu_normalizer_tolerance(const TluNormalizer *normalizer, double result);

// Lowers the tolerances behind a quantizer whose subnet has come out with a drift of more than 1.
// Returns false if that has been tried too often.
bool tlu_refine_tolerances(TluDemand *demands, const TluValue *result, uint64_t drift);
