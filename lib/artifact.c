#include <inttypes.h>

#include "io/hdf5/artifact.h"
#include "lib/status.h"
#include "src/forms/loaded.h"
#include "verify/verdict.h"

struct TluforgeArtifact {
    TluArtifact *file;
    const TluPlan *plan;
    GHashTable *sites;        // by name
    const TluLoaded **loaded; // for each site, once it has been looked up in
    const TluForm **forms;    // likewise for each of the plan's tables that is a form
};

TluforgeStatus tluforge_open(const char *path, TluforgeArtifact **artifact) {
    GError *error = NULL;
    TluArtifact *file = tlu_artifact_open_intact(path ? path : "", &error);
    *artifact = NULL;
    if (!file)
        return tlu_public_status(error);
    const TluPlan *plan = tlu_artifact_plan(file);
    TluforgeArtifact opened = {file, plan, tlu_plan_names(plan),
                               tlu_new(plan->arena, const TluLoaded *, plan->sites->len),
                               tlu_new(plan->arena, const TluForm *, plan->tables->len)};
    *artifact = g_memdup2(&opened, sizeof opened);
    g_autoptr(GPtrArray) failures = tlu_failures(plan, tlu_artifact_results(file));
    return failures->len ? tlu_public_failure(failures->pdata[0]) : TLUFORGE_PASS;
}

void tluforge_close(TluforgeArtifact *artifact) {
    if (!artifact)
        return;
    g_hash_table_unref(artifact->sites);
    tlu_artifact_free(artifact->file);
    g_free(artifact);
}

size_t tluforge_site_count(const TluforgeArtifact *artifact) {
    return artifact->plan->sites->len;
}

TluforgeStatus tluforge_site_find(const TluforgeArtifact *artifact, const char *name,
                                  size_t *site) {
    const TluSite *found = g_hash_table_lookup(artifact->sites, name);
    if (!found)
        return tlu_public_status(
            g_error_new(TLU_ERROR, TLU_BAD_INPUT, "there is no site '%s'", name));
    *site = (size_t)(found - tlu_plan_site(artifact->plan, 0));
    return TLUFORGE_PASS;
}

static const TluSite *site_with(const TluforgeArtifact *artifact, size_t site, size_t cell,
                                GError **error) {
    const TluSite *found =
        site < artifact->plan->sites->len ? tlu_plan_site(artifact->plan, site) : NULL;
    if (found && cell < found->cell_count)
        return found;
    if (found)
        tlu_error_set(error, TLU_BAD_INPUT, "the site '%s' has %u cells, and so no cell %zu",
                      found->name, found->cell_count, cell);
    else
        tlu_error_set(error, TLU_BAD_INPUT, "there are %u sites, and so no site %zu",
                      artifact->plan->sites->len, site);
    return NULL;
}

TluforgeStatus tluforge_site_describe(const TluforgeArtifact *artifact, size_t site,
                                      TluforgeSite *description) {
    GError *error = NULL;
    const TluSite *it = site_with(artifact, site, 0, &error);
    if (it)
        *description = (TluforgeSite){
            it->name,
            it->cell_count,
            it->program.inputs,
            {it->inputs[0].tensor, it->inputs[1].tensor},
            tlu_results_tally(tlu_artifact_results(artifact->file), site)->max_error};
    return tlu_public_status(error);
}

TluforgeStatus tluforge_domain(const TluforgeArtifact *artifact, size_t site, size_t cell,
                               int64_t *lo, int64_t *hi) {
    GError *error = NULL;
    const TluSite *it = site_with(artifact, site, cell, &error);
    for (uint32_t k = 0; it && k < it->program.inputs; k++) {
        lo[k] = it->cells[cell].lo[k];
        hi[k] = it->cells[cell].hi[k];
    }
    return tlu_public_status(error);
}

static bool check_inputs(const TluSite *site, uint32_t cell, const int64_t *inputs,
                         GError **error) {
    for (uint32_t k = 0; !site->options.clamps && k < site->program.inputs; k++) {
        TluRange domain = tlu_cell_domain(&site->cells[cell], k);
        if (inputs[k] < domain.lo || inputs[k] > domain.hi) {
            tlu_error_set(error, TLU_BAD_INPUT,
                          "%" PRId64 " is outside the domain %" PRId64 "..%" PRId64, inputs[k],
                          domain.lo, domain.hi);
            return tlu_site_blame(site, cell, error);
        }
    }
    return true;
}

// Forms are read one by one, since all those of a site with 16-bit outputs can take gigabytes.
static const TluForm *form_of(TluforgeArtifact *artifact, const TluSite *site, uint32_t cell,
                              GError **error) {
    const TluPlan *plan = artifact->plan;
    const TluForm **kept = &artifact->forms[site->cells[cell].table];
    TluForm form;
    if (*kept && tlu_site_takes_form(site, (*kept)->kind))
        return *kept;
    if (!tlu_store_read_form(plan->arena, plan, tlu_artifact_store(artifact->file), site, cell,
                             &form, error))
        return NULL;
    return *kept = tlu_arena_copy(plan->arena, &form, 1, sizeof form);
}

// Look-ups come in any order. So the search starts where x would be if the thresholds were even.
static int64_t apply_unary(const TluUnary *unary, int64_t x) {
    uint32_t count = unary->steps.count, near = 0;
    if (count > 1) {
        int64_t first = unary->steps.thresholds[0], last = unary->steps.thresholds[count - 1];
        double share = (double)(CLAMP(x, first, last) - first) / (double)(last - first);
        near = (uint32_t)(share * count);
    }
    return tlu_unary_apply(unary, x, &near);
}

static int64_t apply_form(const TluForm *form, const int64_t *inputs) {
    if (!tlu_form_is_join(form->kind))
        return apply_unary(&form->outer, inputs[0]);
    int64_t a = apply_unary(&form->terms[0], inputs[0]),
            b = apply_unary(&form->terms[1], inputs[1]);
    return apply_unary(&form->outer, tlu_form_combine(form->kind, a, b));
}

TluforgeStatus tluforge_look_up(TluforgeArtifact *artifact, size_t site, size_t cell,
                                const int64_t *inputs, int64_t *result) {
    GError *error = NULL;
    const TluSite *it = site_with(artifact, site, cell, &error);
    if (!it || !check_inputs(it, (uint32_t)cell, inputs, &error))
        return tlu_public_status(error);
    if (tlu_site_has_forms(it)) {
        const TluForm *form = form_of(artifact, it, (uint32_t)cell, &error);
        if (form)
            *result = apply_form(form, inputs);
        return tlu_public_status(error);
    }
    const TluLoaded **loaded = &artifact->loaded[site];
    if (!*loaded)
        *loaded = tlu_site_load(artifact->plan->arena, artifact->plan,
                                tlu_artifact_store(artifact->file), it, &error);
    if (*loaded)
        *result = tlu_loaded_apply(*loaded, (uint32_t)cell, inputs);
    return tlu_public_status(error);
}
