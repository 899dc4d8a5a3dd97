// Verifies cells of one site by one method: first a table's entries, then the points of a slice.
#pragma once

#include "verify/judge.h"
#include "verify/samples.h"

// Belongs to one thread.
typedef struct TluChecker TluChecker;

// `program`, and the values that `info` points to, must outlive the checker.
TluChecker *tlu_checker_new(TluMethod method, const TluKernel *kernel, const TluProgram *program,
                            const TluSiteInfo *info);
void tlu_checker_free(TluChecker *checker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluChecker, tlu_checker_free)

// What tells one cell of a site from another.
typedef struct {
    const double *params;
    const TluRebase *rebase; // of a rebase site
    const TluCell *cell;     // needed only if tlu_info_needs_cell
} TluBinding;

static inline TluBinding tlu_site_binding(const TluSite *site, uint32_t cell) {
    return (TluBinding){tlu_site_params(site, cell), tlu_site_rebase(site, cell),
                        &site->cells[cell]};
}

static inline bool tlu_info_needs_cell(const TluSiteInfo *info) {
    return info->kind == TLU_FORM_SITE || info->indexing.rules->clamps ||
           info->entries == TLU_MINIMAX;
}

// What it points to must stay in place until the next call returns.
void tlu_checker_bind(TluChecker *checker, TluBinding binding);

// The cell's table or the words of its form, from the kernel. They are valid until the next call of
// this or of the audit.
bool tlu_checker_build(TluChecker *checker, TluTable *table, GError **error);

// In a form site, reads the form that the calls below then check. Fails if it is malformed.
bool tlu_checker_load(TluChecker *checker, const TluTable *table, GError **error);

// Compares `table` with the cell's own, puts `samples` of its entries through the reference
// evaluator as well, and appends each entry that differs to `wrong`, perhaps twice. A form has no
// entries: it is probed as below, and the judge finds what is wrong with it.
bool tlu_checker_audit(TluChecker *checker, const TluTable *table, uint32_t samples, GArray *wrong,
                       GError **error);

// For a site with no table to sample: puts `samples` of the slice's points through the kernel and
// the reference evaluator, and fails if they disagree.
bool tlu_checker_sample(TluChecker *checker, const TluSlice *slice, uint32_t samples,
                        GError **error);

// Lets `prove`, or any method on a form, go on for about as long as `points` would take to
// enumerate. At first there is no limit.
void tlu_checker_allow(TluChecker *checker, uint64_t points);
bool tlu_checker_is_spent(const TluChecker *checker);

// Only a lookup needs `table`. Returns false if it stopped early, and then leaves the slice what is
// still to do.
bool tlu_checker_judge(TluChecker *checker, const TluTable *table, TluSlice *slice,
                       TluTally *tally);
