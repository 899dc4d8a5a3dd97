//     note    its zone, TluChecked, the bins of its tally, the spans done, then audits
//     audit   TluAudit with its table's place, and its wrong entries
#include "mpi/journal.h"

#include "mpi/dedup.h"

struct TluLedger {
    TluArena *arena;
    TluJob job;
    TluResults *results;
    TluStock *stock;   // if tables are being built
    uint32_t *audited; // for each recipe, 1 more than the table last audited against it
    GArray **recalled; // for each zone, the spans that earlier runs did, or NULL
};

static GArray **recalled_of(const TluLedger *ledger, TluZone zone) {
    return &ledger->recalled[2 * (size_t)zone.site + zone.is_outside];
}

static TluTally *tally_of(const TluLedger *ledger, TluZone zone) {
    return (zone.is_outside ? tlu_results_outside : tlu_results_tally)(ledger->results, zone.site);
}

static uint32_t recipe_at(const TluLedger *ledger, TluPlace place) {
    return tlu_site_recipes(ledger->job.recipes, place.site)[place.cell];
}

uint32_t tlu_ledger_table(const TluLedger *ledger, TluPlace place) {
    return ledger->stock ? recipe_at(ledger, place)
                         : tlu_plan_site(ledger->job.plan, place.site)->cells[place.cell].table;
}

const TluStored *tlu_ledger_stored(const TluLedger *ledger, TluPlace place) {
    uint32_t table = tlu_ledger_table(ledger, place);
    return ledger->stock ? tlu_stock_find(ledger->stock, table)
                         : tlu_plan_table(ledger->job.plan, table);
}

bool tlu_ledger_claim_audit(TluLedger *ledger, TluPlace place) {
    uint32_t *audited = &ledger->audited[recipe_at(ledger, place)], before = *audited;
    *audited = tlu_ledger_table(ledger, place) + 1;
    return *audited != before;
}

static void enter_audit(TluLedger *ledger, uint32_t site, TluReader *note, bool is_recalled) {
    const TluAudit *audit = tlu_wire_get(note, TluAudit, 1);
    const TluWrongEntry *wrong = tlu_wire_get(note, TluWrongEntry, audit->wrong_entries);
    TluPlace place = {site, audit->cell};
    uint32_t table = tlu_ledger_table(ledger, place);
    if (is_recalled)
        tlu_ledger_claim_audit(ledger, place);
    if (ledger->stock) {
        tlu_stock_assign(ledger->stock, table, &audit->table, wrong, audit->wrong_entries);
        return;
    }
    TluStored *stored = tlu_plan_table(ledger->job.plan, table);
    stored->hash = audit->table.hash;
    stored->form = audit->table.form;
    stored->is_exact = audit->table.is_exact;
    if (audit->wrong_entries)
        tlu_results_add_wrong(ledger->results, table, place, wrong, audit->wrong_entries);
}

static void enter(TluLedger *ledger, const GByteArray *bytes, bool is_recalled) {
    TluReader note = tlu_wire_open(bytes);
    TluZone zone = *tlu_wire_get(&note, TluZone, 1);
    GArray **recalled = recalled_of(ledger, zone);
    TluChecked checked = *tlu_wire_get(&note, TluChecked, 1);
    checked.tally.histogram = (uint64_t *)tlu_wire_get(&note, uint64_t, checked.tally.bins);
    tlu_tally_merge(tally_of(ledger, zone), &checked.tally);
    const TluSpan *spans = tlu_wire_get(&note, TluSpan, checked.spans);
    if (is_recalled && !*recalled)
        *recalled = tlu_arena_array(ledger->arena, sizeof(TluSpan));
    if (is_recalled)
        g_array_append_vals(*recalled, spans, checked.spans);
    while (tlu_wire_has_more(&note))
        enter_audit(ledger, zone.site, &note, is_recalled);
}

static bool is_table_type(TluType type) {
    const TluType *known = TLU_TABLE_TYPES;
    while (*known && *known != type)
        known++;
    return *known;
}

static bool is_table_of(const TluSite *site, const TluStored *table) {
    if (tlu_site_has_forms(site))
        return table->type == TLU_FORM_WORDS && tlu_site_takes_form(site, table->form);
    return tlu_site_is_lookup(site) && table->form == TLU_TABLE &&
           table->entries == tlu_site_entries(site) && is_table_type(table->type);
}

static bool is_audit_of(const TluSite *site, TluReader *note) {
    const TluAudit *audit = tlu_wire_try(note, TluAudit, 1);
    const TluWrongEntry *wrong =
        audit ? tlu_wire_try(note, TluWrongEntry, audit->wrong_entries) : NULL;
    for (uint32_t i = 0; wrong && i < audit->wrong_entries; i++)
        if (wrong[i].entry >= audit->table.entries)
            return false;
    return wrong && audit->cell < site->cell_count && is_table_of(site, &audit->table);
}

// A checksum shows that a note is as it was written, but not that this job could have written it.
static bool is_note_of(const TluPlan *plan, const GByteArray *bytes) {
    TluReader note = tlu_wire_open(bytes);
    const TluZone *zone = tlu_wire_try(&note, TluZone, 1);
    const TluChecked *checked = zone ? tlu_wire_try(&note, TluChecked, 1) : NULL;
    if (!checked || zone->site >= plan->sites->len || zone->is_outside > 1 ||
        checked->tally.bins > TLU_BINS || !tlu_wire_try(&note, uint64_t, checked->tally.bins) ||
        !tlu_wire_try(&note, TluSpan, checked->spans))
        return false;
    while (tlu_wire_has_more(&note))
        if (!is_audit_of(tlu_plan_site(plan, zone->site), &note))
            return false;
    return true;
}

static bool blame_state(GError **error) {
    return tlu_bad_input(error, "the saved state does not fit this run; remove it to start afresh");
}

static void copy(GByteArray *note, TluReader *reply, size_t size) {
    tlu_wire_put(note, tlu_wire_skip(reply, size), size);
}

bool tlu_ledger_take(TluLedger *ledger, TluZone zone, const TluChecked *checked, TluReader *rest,
                     GError **error) {
    g_autoptr(GByteArray) note = g_byte_array_new();
    tlu_wire_put(note, &zone, sizeof zone);
    tlu_wire_put(note, checked, sizeof *checked);
    copy(note, rest, checked->tally.bins * sizeof(uint64_t) + checked->spans * sizeof(TluSpan));
    while (tlu_wire_has_more(rest)) {
        TluAudit audit = *tlu_wire_get(rest, TluAudit, 1);
        const TluWrongEntry *wrong = tlu_wire_get(rest, TluWrongEntry, audit.wrong_entries);
        TluPacked packed = ledger->stock ? tlu_unit_get_table(rest) : (TluPacked){0};
        if (ledger->stock && !tlu_stock_keep(ledger->stock, &audit.table, &packed, error))
            return false;
        tlu_wire_put(note, &audit, sizeof audit);
        tlu_wire_put(note, wrong, audit.wrong_entries * sizeof *wrong);
    }
    enter(ledger, note, false);
    return !ledger->job.spool || tlu_spool_note(ledger->job.spool, note, error);
}

static void clear(void *ledger) {
    tlu_results_free(((TluLedger *)ledger)->results);
}

TluLedger *tlu_ledger_new(TluArena *arena, const TluJob *job, GError **error) {
    TluLedger *ledger = tlu_arena_adopt(arena, tlu_new(arena, TluLedger, 1), clear);
    *ledger = (TluLedger){arena,
                          *job,
                          tlu_results_new(job->plan->sites->len),
                          job->shelf ? NULL : tlu_stock_new(arena, job->recipes, job->spool),
                          tlu_new(arena, uint32_t, job->recipes->firsts->len),
                          tlu_new(arena, GArray *, 2 * (size_t)job->plan->sites->len)};
    for (size_t i = 0; job->spool && i < tlu_spool_notes(job->spool); i++) {
        g_autoptr(GByteArray) note = tlu_spool_recall(job->spool, i, error);
        if (!note || !(is_note_of(job->plan, note) || blame_state(error)))
            return NULL;
        enter(ledger, note, true);
    }
    return ledger;
}

GArray *tlu_ledger_slices(TluLedger *ledger, TluZone zone) {
    const TluSite *site = tlu_plan_site(ledger->job.plan, zone.site);
    GArray *recalled = *recalled_of(ledger, zone);
    g_autoptr(GArray) all =
        zone.is_outside ? tlu_outside_slices(site)
                        : tlu_site_slices(site, tlu_site_recipes(ledger->job.recipes, zone.site));
    return recalled ? tlu_slices_without(all, recalled) : g_steal_pointer(&all);
}

uint64_t tlu_ledger_done(const TluLedger *ledger, TluZone zone) {
    return tally_of(ledger, zone)->points;
}

static bool is_all_audited(const TluLedger *ledger) {
    const GArray *firsts = ledger->job.recipes->firsts;
    for (guint recipe = 0; recipe < firsts->len; recipe++)
        if (!ledger->audited[recipe] &&
            tlu_site_is_stored(
                tlu_plan_site(ledger->job.plan, g_array_index(firsts, TluPlace, recipe).site)))
            return false;
    return true;
}

TluResults *tlu_ledger_close(TluLedger *ledger, GError **error) {
    if (!is_all_audited(ledger) && !blame_state(error))
        return NULL;
    if (ledger->stock)
        tlu_stock_finish(ledger->stock, ledger->job.plan, ledger->results);
    ledger->results->digest = tlu_plan_digest(ledger->job.plan);
    return g_steal_pointer(&ledger->results);
}
