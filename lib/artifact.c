// Looks values up in an artifact. Under a cap on memory, nothing is allocated here unless there is
// known to be room for it.
#include <errno.h>
#include <inttypes.h>

#include "driver/words.h"
#include "io/hdf5/artifact.h"
#include "lib/child.h"
#include "src/forms/loaded.h"
#include "verify/verdict.h"

struct TluforgeArtifact {
    TluArtifact *file;
    const TluPlan *plan;
    GHashTable *sites;        // by name
    const TluLoaded **loaded; // for each site, once it has been looked up in
    const TluForm **forms;    // likewise for each of the plan's tables that is a form
    TluArena *cache;          // holds those; a new one takes over if it has been refused memory
};

static TluforgeStatus open_here(const char *path, TluforgeArtifact **artifact) {
    GError *error = NULL;
    errno = 0; // an ENOMEM that the host left there would be taken for ours
    TluArtifact *file = tlu_artifact_open_intact(path ? path : "", &error);
    if (!file)
        return tlu_public_status(error);
    const TluPlan *plan = tlu_artifact_plan(file);
    TluforgeArtifact opened = {file,
                               plan,
                               tlu_plan_names(plan),
                               tlu_new(plan->arena, const TluLoaded *, plan->sites->len),
                               tlu_new(plan->arena, const TluForm *, plan->tables->len),
                               plan->arena};
    *artifact = g_memdup2(&opened, sizeof opened);
    g_autoptr(GPtrArray) failures = tlu_failures(plan, tlu_artifact_results(file));
    return failures->len ? tlu_public_message(TLUFORGE_FAIL, g_strdup(failures->pdata[0]))
                         : TLUFORGE_PASS;
}

// If a child can open it with room to spare, then so can the host.
static TluforgeStatus rehearse(const void *path, G_GNUC_UNUSED char **text) {
    G_GNUC_UNUSED void *volatile spare = g_malloc(TLU_HEADROOM);
    return open_here(path, &(TluforgeArtifact *){NULL});
}

TluforgeStatus tluforge_open(const char *path, TluforgeArtifact **artifact) {
    *artifact = NULL;
    TluforgeStatus status =
        tlu_memory_is_capped() ? tlu_in_child(rehearse, path, &(char *){NULL}) : TLUFORGE_PASS;
    return status <= TLUFORGE_FAIL ? open_here(path, artifact) : status;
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
        return tlu_refuse("there is no site '%s'", name);
    *site = (size_t)(found - tlu_plan_site(artifact->plan, 0));
    return TLUFORGE_PASS;
}

static TluforgeStatus find_cell(const TluforgeArtifact *artifact, size_t site, size_t cell,
                                const TluSite **found) {
    if (site >= artifact->plan->sites->len)
        return tlu_refuse("there are %u sites, and so no site %zu", artifact->plan->sites->len,
                          site);
    const TluSite *it = *found = tlu_plan_site(artifact->plan, site);
    return cell < it->cell_count ? TLUFORGE_PASS
                                 : tlu_refuse("the site '%s' has %u cells, and so no cell %zu",
                                              it->name, it->cell_count, cell);
}

TluforgeStatus tluforge_site_describe(const TluforgeArtifact *artifact, size_t site,
                                      TluforgeSite *description) {
    const TluSite *it = NULL;
    TluforgeStatus status = find_cell(artifact, site, 0, &it);
    if (it)
        *description =
            (TluforgeSite){it->name, it->cell_count, it->program.inputs,
                           .max_error = tlu_site_error(
                               it, tlu_results_tally(tlu_artifact_results(artifact->file), site)),
                           .tensors = {it->inputs[0].tensor, it->inputs[1].tensor}};
    return status;
}

TluforgeStatus tluforge_domain(const TluforgeArtifact *artifact, size_t site, size_t cell,
                               int64_t *lo, int64_t *hi) {
    const TluSite *it = NULL;
    TluforgeStatus status = find_cell(artifact, site, cell, &it);
    for (uint32_t k = 0; it && !status && k < it->program.inputs; k++) {
        lo[k] = it->cells[cell].lo[k];
        hi[k] = it->cells[cell].hi[k];
    }
    return status;
}

// No more than this is needed to read it, beside the arrays of a form, which can fail softly.
static size_t room_to_load(const TluPlan *plan, const TluSite *site, uint32_t cell) {
    enum { BUFFERS = 4, BYTES_A_CELL = 64 };
    size_t table = site->rebases
                       ? 0
                       : tlu_plan_table(plan, site->cells[cell].table)->entries * sizeof(int64_t);
    size_t tables =
        tlu_site_is_lookup(site) ? tlu_site_table_bytes(plan, site) * sizeof(int64_t) : 0;
    return TLU_HEADROOM + BUFFERS * table + tables + (size_t)site->cell_count * BYTES_A_CELL;
}

// Forms are read one by one, since all those of a site with 16-bit outputs can take gigabytes.
static TluforgeStatus load(TluforgeArtifact *artifact, size_t number, uint32_t cell) {
    const TluPlan *plan = artifact->plan;
    const TluSite *site = tlu_plan_site(plan, number);
    TluTableStore *store = tlu_artifact_store(artifact->file);
    GError *error = NULL;
    TluForm form;
    if (!tlu_memory_has_room(0) ||
        (tlu_memory_is_capped() && !tlu_memory_has_room(room_to_load(plan, site, cell))))
        return tlu_out_of_memory();
    errno = 0;
    if (!tlu_arena_check(artifact->cache, NULL))
        artifact->cache = tlu_arena_own(plan->arena, tlu_arena_new(), tlu_arena_free);
    if (!tlu_site_has_forms(site))
        artifact->loaded[number] = tlu_site_load(artifact->cache, plan, store, site, &error);
    else if (tlu_store_read_form(artifact->cache, plan, store, site, cell, &form, &error))
        artifact->forms[site->cells[cell].table] =
            tlu_arena_copy(artifact->cache, &form, 1, sizeof form);
    return tlu_public_status(error);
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
    const TluSite *it = NULL;
    TluforgeStatus status = find_cell(artifact, site, cell, &it);
    if (!it || status)
        return status;
    for (uint32_t k = 0; !it->options.clamps && k < it->program.inputs; k++)
        if (!tlu_range_has(tlu_cell_domain(&it->cells[cell], k), inputs[k]))
            return tlu_refuse("site '%s', cell %zu: %" PRId64 " is outside the domain %s", it->name,
                              cell, inputs[k], tlu_span(tlu_cell_domain(&it->cells[cell], k)).text);
    bool has_forms = tlu_site_has_forms(it);
    const TluForm *form = has_forms ? artifact->forms[it->cells[cell].table] : NULL;
    if (has_forms ? !form || !tlu_site_takes_form(it, form->kind) : !artifact->loaded[site])
        status = load(artifact, site, (uint32_t)cell);
    if (!status)
        *result = has_forms ? apply_form(artifact->forms[it->cells[cell].table], inputs)
                            : tlu_loaded_apply(artifact->loaded[site], (uint32_t)cell, inputs);
    return status;
}
