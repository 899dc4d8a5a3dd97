// A note is a unit's output (see verify/unit.h) without the slices that it left and without the
// bytes of its tables. Those bytes are earlier records of the spool, and each audit says where.
#include "driver/jobs/journal.h"

typedef struct {
    TluStored table; // starts with its hash, so that an entry is its own key
    uint32_t number; // among the plan's tables, from 1; 0 until a cell uses it
} Built;

typedef struct {
    uint32_t recipe;
    TluWrongEntry entry;
} Fault;

struct TluJournal {
    TluArena *arena;
    TluJob job;
    TluResults *results;
    uint32_t *audited; // for each recipe, 1 more than the table that was last audited against it
    GArray **recalled; // for each zone, the spans that earlier runs checked, or NULL
    // The dedup index of a job that builds tables. It holds each distinct table once.
    GHashTable *by_hash;
    Built **by_recipe;
    GArray *faults; // they wait here until the tables have numbers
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
    return journal->job.store
               ? tlu_plan_site(journal->job.plan, place.site)->cells[place.cell].table
               : recipe_at(journal, place);
}

const TluStored *tlu_journal_stored(const TluJournal *journal, TluPlace place) {
    uint32_t table = tlu_journal_table(journal, place);
    return journal->job.store ? tlu_plan_table(journal->job.plan, table)
                              : (const TluStored *)journal->by_recipe[table];
}

bool tlu_journal_claim_audit(TluJournal *journal, TluPlace place) {
    uint32_t *audited = &journal->audited[recipe_at(journal, place)], before = *audited;
    *audited = tlu_journal_table(journal, place) + 1;
    return *audited != before;
}

static void enter_audit(TluJournal *journal, TluPlace place, const TluAudit *audit,
                        const TluWrongEntry *wrong) {
    uint32_t table = tlu_journal_table(journal, place);
    if (journal->job.store) {
        TluStored *stored = tlu_plan_table(journal->job.plan, table);
        stored->hash = audit->table.hash;
        stored->form = audit->table.form;
        stored->is_exact = audit->table.is_exact;
        if (audit->wrong_entries)
            tlu_results_add_wrong(journal->results, table, place, wrong, audit->wrong_entries);
        return;
    }
    if (!g_hash_table_contains(journal->by_hash, &audit->table))
        g_hash_table_add(journal->by_hash, tlu_arena_copy(journal->arena, &(Built){audit->table, 0},
                                                          1, sizeof(Built)));
    journal->by_recipe[table] = g_hash_table_lookup(journal->by_hash, &audit->table);
    for (uint32_t i = 0; i < audit->wrong_entries; i++)
        g_array_append_vals(journal->faults, &(Fault){table, wrong[i]}, 1);
}

// Sets the table's place in the spool, and writes it there unless an equal one is there already.
static bool keep_table(TluJournal *journal, TluStored *table, TluPacked packed, GError **error) {
    const Built *known = g_hash_table_lookup(journal->by_hash, table);
    table->place = known ? known->table.place : 0;
    return known || tlu_spool_add(journal->job.spool, &packed, table, error);
}

bool tlu_journal_take(TluJournal *journal, const TluChecked *checked, TluReader *rest,
                      GError **error) {
    g_autoptr(GByteArray) note = g_byte_array_new();
    TluTally tally = checked->tally;
    size_t size = tally.bins * sizeof(uint64_t) + checked->spans * sizeof(TluSpan);
    tally.histogram = (uint64_t *)tlu_wire_skip(rest, size);
    tlu_tally_merge(tally_of(journal, checked->zone), &tally);
    tlu_wire_put(note, checked, sizeof *checked);
    tlu_wire_put(note, tally.histogram, size);
    while (tlu_wire_has_more(rest)) {
        TluAudit audit = *tlu_wire_get(rest, TluAudit, 1);
        const TluWrongEntry *wrong = tlu_wire_get(rest, TluWrongEntry, audit.wrong_entries);
        if (!journal->job.store &&
            !keep_table(journal, &audit.table, tlu_unit_get_table(rest), error))
            return false;
        enter_audit(journal, (TluPlace){checked->zone.site, audit.cell}, &audit, wrong);
        tlu_wire_put(note, &audit, sizeof audit);
        tlu_wire_put(note, wrong, audit.wrong_entries * sizeof *wrong);
    }
    return !journal->job.spool || tlu_spool_note(journal->job.spool, note, error);
}

static bool is_table_of(const TluSite *site, const TluStored *table) {
    if (tlu_site_has_forms(site))
        return table->type == TLU_FORM_WORDS && tlu_site_takes_form(site, table->form);
    const TluType *type = TLU_TABLE_TYPES;
    while (*type && *type != table->type)
        type++;
    return *type && tlu_site_is_lookup(site) && table->form == TLU_TABLE &&
           table->entries == tlu_site_entries(site);
}

static bool recall_audit(TluJournal *journal, uint32_t number, TluReader *note) {
    const TluSite *site = tlu_plan_site(journal->job.plan, number);
    const TluAudit *audit = tlu_wire_get(note, TluAudit, 1);
    const TluWrongEntry *wrong =
        audit ? tlu_wire_get(note, TluWrongEntry, audit->wrong_entries) : NULL;
    if (!wrong || audit->cell >= site->cell_count || !is_table_of(site, &audit->table))
        return false;
    for (uint32_t i = 0; i < audit->wrong_entries; i++)
        if (wrong[i].entry >= audit->table.entries)
            return false;
    tlu_journal_claim_audit(journal, (TluPlace){number, audit->cell});
    enter_audit(journal, (TluPlace){number, audit->cell}, audit, wrong);
    return true;
}

// Returns false if this job could not have written the note, which its checksum does not show.
static bool recall(TluJournal *journal, TluReader note) {
    const TluChecked *checked = tlu_wire_get(&note, TluChecked, 1);
    if (!checked || checked->zone.site >= journal->job.plan->sites->len ||
        checked->zone.is_outside > 1 || checked->tally.bins > TLU_BINS)
        return false;
    TluTally tally = checked->tally;
    tally.histogram = (uint64_t *)tlu_wire_get(&note, uint64_t, tally.bins);
    const TluSpan *spans = tlu_wire_get(&note, TluSpan, checked->spans);
    if (!tally.histogram || !spans)
        return false;
    tlu_tally_merge(tally_of(journal, checked->zone), &tally);
    GArray **recalled = recalled_of(journal, checked->zone);
    *recalled = *recalled ? *recalled : tlu_arena_array(journal->arena, sizeof(TluSpan));
    g_array_append_vals(*recalled, spans, checked->spans);
    while (tlu_wire_has_more(&note))
        if (!recall_audit(journal, checked->zone.site, &note))
            return false;
    return true;
}

static void *refuse_state(GError **error) {
    return tlu_error_set(error, TLU_BAD_INPUT,
                         "the saved state does not fit this run; remove it to start afresh");
}

static void clear(void *journal) {
    tlu_results_free(((TluJournal *)journal)->results);
    g_hash_table_unref(((TluJournal *)journal)->by_hash);
}

TluJournal *tlu_journal_new(TluArena *arena, const TluJob *job, GError **error) {
    TluJournal *journal = tlu_arena_adopt(arena, tlu_new(arena, TluJournal, 1), clear);
    *journal = (TluJournal){arena,
                            *job,
                            tlu_results_new(job->plan->sites->len),
                            tlu_new(arena, uint32_t, job->recipes->firsts->len),
                            tlu_new(arena, GArray *, 2 * (size_t)job->plan->sites->len),
                            tlu_hash_index_new(),
                            tlu_new(arena, Built *, job->recipes->firsts->len),
                            tlu_arena_array(arena, sizeof(Fault))};
    for (size_t i = 0; job->spool && i < tlu_spool_notes(job->spool); i++) {
        g_autoptr(GByteArray) note = tlu_spool_recall(job->spool, i, error);
        if (!note || !recall(journal, tlu_wire_open(note)))
            return note ? refuse_state(error) : NULL;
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

// Tables are numbered in order of first use, so the order in which they arrived does not show.
static void number_tables(TluJournal *journal, TluPlan *plan) {
    for (TluPlace at = {0}; at.site < plan->sites->len; at.site++) {
        const TluSite *site = tlu_plan_site(plan, at.site);
        for (at.cell = 0; tlu_site_is_stored(site) && at.cell < site->cell_count; at.cell++) {
            Built *built = journal->by_recipe[recipe_at(journal, at)];
            if (!built->number)
                built->number = g_array_append_val(plan->tables, built->table)->len;
            site->cells[at.cell].table = built->number - 1;
        }
    }
    for (guint i = 0; i < journal->faults->len; i++) {
        const Fault *fault = &g_array_index(journal->faults, Fault, i);
        tlu_results_add_wrong(journal->results, journal->by_recipe[fault->recipe]->number - 1,
                              g_array_index(journal->job.recipes->firsts, TluPlace, fault->recipe),
                              &fault->entry, 1);
    }
}

TluResults *tlu_journal_close(TluJournal *journal, GError **error) {
    TluPlan *plan = journal->job.plan;
    const GArray *firsts = journal->job.recipes->firsts;
    for (guint i = 0; i < firsts->len; i++)
        if (!journal->audited[i] &&
            tlu_site_is_stored(tlu_plan_site(plan, g_array_index(firsts, TluPlace, i).site)))
            return refuse_state(error);
    if (!journal->job.store)
        number_tables(journal, plan);
    journal->results->digest = tlu_plan_digest(plan);
    return g_steal_pointer(&journal->results);
}
