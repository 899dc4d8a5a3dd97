// The subject of verification: the table, form or rebase that stands for a cell's function.
#pragma once

#include "src/forms/form.h"
#include "src/tables/plan.h"

typedef enum { TLU_PROVE, TLU_ENUMERATE, TLU_REFERENCE } TluMethod;
extern const char *const TLU_METHODS[]; // their names, then NULL

typedef struct {
    const TluSiteInfo *info;
    const TluTable *table;   // only a lookup has this
    const TluRebase *rebase; // only a rebase site has this
    TluMethod method;
    const TluForm *form; // only a form site has this
    bool moves_first;    // the scanner's program has a join's inputs exchanged
} TluSubject;

// Returns the subject's stretch that starts at `inputs`, as the input `moving` rises. It may stop
// at `last`. The subject must not be a lookup, and its limit is not checked.
TluStretch tlu_subject_stretch(const TluSubject *subject, const int64_t *inputs, uint32_t moving,
                               int64_t last, TluCursor *cursor);
