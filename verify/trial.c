#include "verify/trial.h"

#include "verify/checker.h"

enum {
    EFFORT = 1 << 18, // between looks at whether the bound still holds
    MAX_LOOKS = 32,   // in one task, so that little is wasted if another task refutes the width
};

bool tlu_trial_run(TluReader *input, const TluKernel *kernel, GByteArray *output,
                   G_GNUC_UNUSED GError **error) {
    TluTrialHead head = *tlu_wire_get(input, TluTrialHead, 1);
    head.program.code = tlu_wire_get(input, TluInstruction, head.program.length);
    g_autoptr(TluChecker) checker = tlu_checker_new(TLU_PROVE, kernel, &head.program, &head.info);
    // A minimax table takes a scan of its whole cell, which each part of a slice would repeat.
    bool must_finish = head.info.entries == TLU_MINIMAX, holds = true;
    TluTable table = {0};
    g_auto(TluTally) tally = {0};
    tlu_checker_allow(checker, EFFORT);
    for (uint32_t recipe = UINT32_MAX, looks = 0; holds && tlu_wire_has_more(input);) {
        const TluTrialItem *item = tlu_wire_get(input, TluTrialItem, 1);
        const double *params = tlu_wire_get(input, double, head.program.params);
        TluTrialOutcome outcome = {item->slice, .was_started = looks < MAX_LOOKS};
        if (outcome.was_started && item->recipe != recipe) {
            recipe = item->recipe;
            tlu_checker_bind(checker, (TluBinding){params, .cell = &item->cell});
            holds = tlu_checker_build(checker, &table, NULL);
        }
        bool is_done = false;
        while (outcome.was_started && holds && !is_done && (looks < MAX_LOOKS || must_finish)) {
            is_done = tlu_checker_compare(checker, &table, &outcome.slice, &tally);
            holds = tally.max_error <= head.max_error && !tally.faults[TLU_OVERFLOW];
            if (tlu_checker_is_spent(checker)) {
                looks++;
                tlu_checker_allow(checker, EFFORT);
            }
        }
        outcome.refutes = !holds;
        if (!holds || !is_done)
            tlu_wire_put(output, &outcome, sizeof outcome);
    }
    return true;
}
