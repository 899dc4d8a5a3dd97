#include "verify/trial.h"

#include "verify/checker.h"

enum {
    EFFORT = 1 << 18, // between looks at whether the bound still holds
    // A task hands its rest back after this many, so little is wasted if another refutes the width.
    MAX_LOOKS = 32,
};

// Returns whether the bound holds so far. `*is_done` says whether that was all of the slice.
static bool meets_bound(TluChecker *checker, const TluTable *table, TluSlice *slice,
                        uint64_t max_error, bool *is_done) {
    TluTally tally = {0};
    *is_done = tlu_checker_judge(checker, table, slice, &tally);
    bool holds = tally.max_error <= max_error && !tally.faults[TLU_OVERFLOW];
    tlu_tally_clear(&tally);
    return holds;
}

bool tlu_trial_run(TluReader *input, const TluKernel *kernel, GByteArray *output,
                   G_GNUC_UNUSED GError **error) {
    TluTrialHead head = *tlu_wire_get(input, TluTrialHead, 1);
    head.program.code = tlu_wire_get(input, TluInstruction, head.program.length);
    g_autoptr(TluChecker) checker = tlu_checker_new(TLU_PROVE, kernel, &head.program, &head.info);
    // A minimax table takes a scan of its whole cell, which each part of a slice would repeat.
    bool must_finish = head.info.entries == TLU_MINIMAX, holds = true;
    TluTable table = {0};
    tlu_checker_allow(checker, EFFORT);
    for (uint32_t recipe = UINT32_MAX, looks = 0; holds && tlu_wire_has_more(input);) {
        const TluTrialItem *item = tlu_wire_get(input, TluTrialItem, 1);
        const double *params = tlu_wire_get(input, double, head.program.params);
        TluTrialOutcome outcome = {item->slice, TLU_TRIAL_UNSTARTED};
        bool is_done = false, starts = looks < MAX_LOOKS;
        if (starts && item->recipe != recipe) {
            recipe = item->recipe;
            tlu_checker_bind(checker, (TluBinding){params, .cell = &item->cell});
            holds = tlu_checker_build(checker, &table, NULL);
        }
        while (starts && holds && !is_done && (looks < MAX_LOOKS || must_finish)) {
            outcome.state = TLU_TRIAL_UNFINISHED;
            holds = meets_bound(checker, &table, &outcome.slice, head.max_error, &is_done);
            if (tlu_checker_is_spent(checker)) {
                looks++;
                tlu_checker_allow(checker, EFFORT);
            }
        }
        outcome.state = holds ? outcome.state : TLU_TRIAL_REFUTED;
        if (!holds || !is_done)
            tlu_wire_put(output, &outcome, sizeof outcome);
    }
    return true;
}
