// Most functions of sites stay close to a clamped line, whether they are held as an affine form,
// as thresholds or as a rebase. That line is a shortcut: it gives nearly all of their values in a
// few instructions, and tells which ones it cannot be sure of.
#pragma once

#include "src/base/clones.h"
#include "src/forms/unary.h"
#include "src/tables/rebase.h"

// Let t be slope * x + offset, clamped to [least, most]. If t - floor(t) is below `sure`, then the
// function's value is floor(t).
typedef struct {
    double slope, offset, least, most, sure;
} TluShortcut;

TluShortcut tlu_shortcut_of_unary(const TluUnary *unary);

// It holds for every x up to `reach` in magnitude.
TluShortcut tlu_shortcut_of_rebase(const TluRebase *rebase, double reach);

// Whether it is sure often enough to be worth trying.
TLU_INLINE bool tlu_shortcut_is_useful(const TluShortcut *shortcut) {
    return shortcut->sure > 0.75;
}

// Gives `doubt` where it is not sure.
TLU_INLINE double tlu_shortcut_apply(TluShortcut shortcut, double x, double doubt) {
    double t = shortcut.slope * x + shortcut.offset;
    t = t > shortcut.least ? t : shortcut.least;
    t = t < shortcut.most ? t : shortcut.most;
    double y = floor(t);
    return t - y < shortcut.sure ? y : doubt;
}
