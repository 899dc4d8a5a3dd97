// Verifies the cells of one site by one method: first a table's entries, then the points of slices.
#pragma once

#include "verify/compare.h"
#include "verify/samples.h"

// A checker belongs to one thread.
typedef struct TluChecker TluChecker;

// `program`, and the values that `info` points to, must outlive the checker.
TluChecker *tlu_checker_new(TluMethod method, const TluKernel *kernel, const TluProgram *program,
                            const TluSiteInfo *info);
void tlu_checker_free(TluChecker *checker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluChecker, tlu_checker_free)

// Has the checker measure distances from an ideal function too, which must outlive it.
void tlu_checker_set_ideal(TluChecker *checker, const TluProgram *ideal);

// The data that differs from one cell of a site to another.
typedef struct {
    const double *params;
    const TluRebase *rebase; // needed only in a rebase site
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

// Chooses the cell to check. What the binding points to must stay valid until the next call
// returns.
void tlu_checker_bind(TluChecker *checker, TluBinding binding);

// Builds the cell's table, or the words of its form, with the kernel. The result is valid until the
// next build or audit.
bool tlu_checker_build(TluChecker *checker, TluTable *table, GError **error);

// In a form site, reads the form that the calls below will check. Fails if it is malformed.
bool tlu_checker_load(TluChecker *checker, const TluTable *table, GError **error);

// Compares `table` with a newly built one, and `samples` of its entries with the reference
// evaluator. Each wrong entry is appended to `wrong`, perhaps twice. A form has no entries, so its
// audit only samples the kernel, and comparing its points finds any fault in the form.
bool tlu_checker_audit(TluChecker *checker, const TluTable *table, uint32_t samples, GArray *wrong,
                       GError **error);

// For a site that has no table to audit, evaluates `samples` of the slice's points with both the
// kernel and the reference evaluator, and fails if they disagree.
bool tlu_checker_sample(TluChecker *checker, const TluSlice *slice, uint32_t samples,
                        GError **error);

// Allows about as much work as enumerating `points` would take. Only `prove`, and any method on a
// form, stops when that is spent. At first there is no limit.
void tlu_checker_allow(TluChecker *checker, uint64_t points);
bool tlu_checker_is_spent(const TluChecker *checker);

// Compares the function with the artifact on the slice, and merges the counts into `tally`. Only a
// lookup needs `table`. Returns false if it stopped early, and leaves the rest in `slice`.
bool tlu_checker_compare(TluChecker *checker, const TluTable *table, TluSlice *slice,
                         TluTally *tally);

// For points that have just been compared: merges their distance from any ideal function.
void tlu_checker_measure(TluChecker *checker, TluSlice slice, TluDistance *distance);
