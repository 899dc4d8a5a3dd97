//     note    its zone, TluChecked, the bins of its tally, the spans done, then audits
//     audit   TluAudit with its table's place, and its wrong entries
#include "driver/jobs/journal.h"

#include "driver/jobs/dedup.h"

struct TluJournal {
    TluArena *arena;
    TluJob job;
    TluResults *results;
    TluDedupIndex *dedup; // if tables are being built
    uint32_t *audited;    // for each recipe, 1 more than the table last audited against it
    GArray **recalled;    // for each zone, the spans that earlier runs did, or NULL
};

static GArray **recalled_of(const TluJournal *journal, TluZone zone) {
    return &journal->recalled[2 * (size_t)zone.site + zone.is_outside];
}

static TluTally *tally_of(const TluJournal *journal, TluZone zone) {
    return (zone.is_outside ? tlu_results_outside : tlu_results_tally)(journal->results, zone.site);
}

static uint32_t recipe_at(const TluJournal *journal, TluPlace place) {
    return tlu_site_recipes(journal->job.recipes, place.site)[place.cell];
}

uint32_t tlu_journal_table(const TluJournal *journal, TluPlace place) {
    return journal->dedup ? recipe_at(journal, place)
                          : tlu_plan_site(journal->job.plan, place.site)->cells[place.cell].table;
}

const TluStored *tlu_journal_stored(const TluJournal *journal, TluPlace place) {
    uint32_t table = tlu_journal_table(journal, place);
    return journal->dedup ? tlu_dedup_find(journal->dedup, table)
                          : tlu_plan_table(journal->job.plan, table);
}

bool tlu_journal_claim_audit(TluJournal *journal, TluPlace place) {
    uint32_t *audited = &journal->audited[recipe_at(journal, place)], before = *audited;
    *audited = tlu_journal_table(journal, place) + 1;
    return *audited != before;
}

static void enter_audit(TluJournal *journal, uint32_t site, TluReader *note, bool is_recalled) {
    const TluAudit *audit = tlu_wire_get(note, TluAudit, 1);
    const TluWrongEntry *wrong = tlu_wire_get(note, TluWrongEntry, audit->wrong_entries);
    TluPlace place = {site, audit->cell};
    uint32_t table = tlu_journal_table(journal, place);
    if (is_recalled)
        tlu_journal_claim_audit(journal, place);
    if (journal->dedup) {
        tlu_dedup_assign(journal->dedup, table, &audit->table, wrong, audit->wrong_entries);
        return;
    }
    TluStored *stored = tlu_plan_table(journal->job.plan, table);
    stored->hash = audit->table.hash;
    stored->form = audit->table.form;
    stored->is_exact = audit->table.is_exact;
    if (audit->wrong_entries)
        tlu_results_add_wrong(journal->results, table, place, wrong, audit->wrong_entries);
}

static void enter(TluJournal *journal, const GByteArray *bytes, bool is_recalled) {
    TluReader note = tlu_wire_open(bytes);
    TluZone zone = *tlu_wire_get(&note, TluZone, 1);
    GArray **recalled = recalled_of(journal, zone);
    TluChecked checked = *tlu_wire_get(&note, TluChecked, 1);
    checked.tally.histogram = (uint64_t *)tlu_wire_get(&note, uint64_t, checked.tally.bins);
    tlu_tally_merge(tally_of(journal, zone), &checked.tally);
    const TluSpan *spans = tlu_wire_get(&note, TluSpan, checked.spans);
    if (is_recalled && !*recalled)
        *recalled = tlu_arena_array(journal->arena, sizeof(TluSpan));
    if (is_recalled)
        g_array_append_vals(*recalled, spans, checked.spans);
    while (tlu_wire_has_more(&note))
        enter_audit(journal, zone.site, &note, is_recalled);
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

bool tlu_journal_take(TluJournal *journal, TluZone zone, const TluChecked *checked, TluReader *rest,
                      GError **error) {
    g_autoptr(GByteArray) note = g_byte_array_new();
    tlu_wire_put(note, &zone, sizeof zone);
    tlu_wire_put(note, checked, sizeof *checked);
    copy(note, rest, checked->tally.bins * sizeof(uint64_t) + checked->spans * sizeof(TluSpan));
    while (tlu_wire_has_more(rest)) {
        TluAudit audit = *tlu_wire_get(rest, TluAudit, 1);
        const TluWrongEntry *wrong = tlu_wire_get(rest, TluWrongEntry, audit.wrong_entries);
        TluPacked packed = journal->dedup ? tlu_unit_get_table(rest) : (TluPacked){0};
        if (journal->dedup && !tlu_dedup_keep(journal->dedup, &audit.table, &packed, error))
            return false;
        tlu_wire_put(note, &audit, sizeof audit);
        tlu_wire_put(note, wrong, audit.wrong_entries * sizeof *wrong);
    }
    enter(journal, note, false);
    return !journal->job.spool || tlu_spool_note(journal->job.spool, note, error);
}

static void clear(void *journal) {
    tlu_results_free(((TluJournal *)journal)->results);
}

TluJournal *tlu_journal_new(TluArena *arena, const TluJob *job, GError **error) {
    TluJournal *journal = tlu_arena_adopt(arena, tlu_new(arena, TluJournal, 1), clear);
    *journal = (TluJournal){arena,
                            *job,
                            tlu_results_new(job->plan->sites->len),
                            job->store ? NULL : tlu_dedup_new(arena, job->recipes, job->spool),
                            tlu_new(arena, uint32_t, job->recipes->firsts->len),
                            tlu_new(arena, GArray *, 2 * (size_t)job->plan->sites->len)};
    for (size_t i = 0; job->spool && i < tlu_spool_notes(job->spool); i++) {
        g_autoptr(GByteArray) note = tlu_spool_recall(job->spool, i, error);
        if (!note || !(is_note_of(job->plan, note) || blame_state(error)))
            return NULL;
        enter(journal, note, true);
    }
    return journal;
}

GArray *tlu_journal_slices(TluJournal *journal, TluZone zone) {
    const TluSite *site = tlu_plan_site(journal->job.plan, zone.site);
    GArray *recalled = *recalled_of(journal, zone);
    g_autoptr(GArray) all =
        zone.is_outside ? tlu_outside_slices(site)
                        : tlu_site_slices(site, tlu_site_recipes(journal->job.recipes, zone.site));
    return recalled ? tlu_slices_without(all, recalled) : g_steal_pointer(&all);
}

uint64_t tlu_journal_done(const TluJournal *journal, TluZone zone) {
    return tally_of(journal, zone)->points;
}

static bool is_all_audited(const TluJournal *journal) {
    const GArray *firsts = journal->job.recipes->firsts;
    for (guint recipe = 0; recipe < firsts->len; recipe++)
        if (!journal->audited[recipe] &&
            tlu_site_is_stored(
                tlu_plan_site(journal->job.plan, g_array_index(firsts, TluPlace, recipe).site)))
            return false;
    return true;
}

TluResults *tlu_journal_close(TluJournal *journal, GError **error) {
    if (!is_all_audited(journal) && !blame_state(error))
        return NULL;
    if (journal->dedup)
        tlu_dedup_finish(journal->dedup, journal->job.plan, journal->results);
    journal->results->digest = tlu_plan_digest(journal->job.plan);
    return g_steal_pointer(&journal->results);
}
