// A site's forms as two arrays of integers, which the C header, the .mem files and the ONNX export
// all hold. docs/hardware.md gives the layout.
#pragma once

#include "src/forms/loaded.h"

// Of one affine function, or of one function by thresholds.
enum { TLU_RULE_WORDS = 8 };

typedef struct {
    const TluTensor *rules;   // a row for each distinct form: its terms' rules, then its outer one
    const TluTensor *heights; // of the lists above their lines, in the narrowest type; not empty
    int height_bits;
    uint32_t most_thresholds; // in one rule
} TluFormArrays;

// They belong to `arena`, which the caller must check.
TluFormArrays tlu_form_arrays(TluArena *arena, const TluLoaded *loaded);

// Adds to `count` the words of a site's rules, and its thresholds. It holds one form at a time.
bool tlu_forms_count(const TluPlan *plan, TluTableStore *store, const TluSite *site,
                     uint64_t *count, GError **error);

// The numbers, none of which is negative, in the narrowest unsigned type.
const TluTensor *tlu_narrowest(TluArena *arena, const TluTensor *numbers, int *bits);
