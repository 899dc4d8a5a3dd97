#include "mpi/unit.h"

typedef struct {
    const TluUnitHead *head;
    TluSite site; // just its name and its program
    TluReader items;
    const TluKernel *kernel;
    TluPacker *packer;
    TluHasher *hasher;
} Work;

GByteArray *tlu_unit_new(TluUnitHead head, const TluSite *site) {
    GByteArray *unit = g_byte_array_new();
    head.indexing = tlu_site_indexing(site);
    head.program = site->program;
    tlu_wire_put(unit, &head, sizeof head);
    tlu_wire_put_text(unit, site->name);
    tlu_wire_put(unit, site->program.code, site->program.length * sizeof(TluInstruction));
    return unit;
}

void tlu_unit_put_table(GByteArray *message, const TluPacked *packed) {
    tlu_wire_put(message, packed, sizeof *packed);
    tlu_wire_put(message, packed->bytes, packed->size);
}

TluPacked tlu_unit_get_table(TluReader *reader) {
    TluPacked packed = *tlu_wire_get(reader, TluPacked, 1);
    packed.bytes = tlu_wire_skip(reader, packed.size);
    return packed;
}

static bool build(Work *work, GByteArray *reply, GError **error) {
    const TluIndexing *indexing = &work->head->indexing;
    g_autoptr(TluTableMaker) maker = tlu_table_maker_new();
    g_autoptr(TluSweeper) sweeper =
        tlu_enumerator_new(work->kernel, &work->site.program, tlu_indexing_reach(indexing));
    while (tlu_wire_has_more(&work->items)) {
        uint32_t cell = *tlu_wire_get(&work->items, uint32_t, 1);
        TluTable table;
        sweeper->bind(sweeper, tlu_wire_get(&work->items, double, work->site.program.params));
        if (!tlu_table_make(maker, sweeper, indexing, &table, error))
            return tlu_site_blame(&work->site, cell, error);
        TluStored stored = {tlu_table_hash(&table, work->hasher), table.type, table.entries, 0};
        TluPacked packed = tlu_pack(work->packer, &table);
        tlu_wire_put(reply, &stored, sizeof stored);
        tlu_unit_put_table(reply, &packed);
    }
    return true;
}

static bool audit(const Work *work, TluChecker *checker, TluAudit found, GByteArray *audits,
                  GError **error) {
    g_autoptr(GArray) wrong = g_array_new(false, false, sizeof(TluWrongEntry));
    if (!tlu_checker_audit(checker, work->head->samples, wrong, error))
        return tlu_site_blame(&work->site, found.cell, error);
    found.wrong_entries = wrong->len;
    tlu_wire_put(audits, &found, sizeof found);
    tlu_wire_put(audits, wrong->data, wrong->len * sizeof(TluWrongEntry));
    return true;
}

typedef struct {
    TluChecked checked;
    GArray *left; // slices
    GByteArray *audits;
} Findings;

static void judge(TluChecker *checker, TluSlice slice, Findings *findings) {
    uint64_t before = findings->checked.tally.points;
    if (tlu_checker_is_spent(checker) ||
        !tlu_checker_judge(checker, &slice, &findings->checked.tally))
        findings->checked.slices_left = g_array_append_val(findings->left, slice)->len;
    findings->checked.swept += (findings->checked.tally.points - before) / slice.weight;
}

static bool check_items(Work *work, Findings *findings, GError **error) {
    g_autoptr(TluChecker) checker = tlu_checker_new(work->head->method, work->kernel,
                                                    &work->site.program, &work->head->indexing);
    TluTable table = {0};
    TluHash hash = {0};
    tlu_checker_allow(checker, work->head->allowance);
    while (tlu_wire_has_more(&work->items)) {
        const TluCheckItem *item = tlu_wire_get(&work->items, TluCheckItem, 1);
        const double *params = tlu_wire_get(&work->items, double, work->site.program.params);
        if (item->brings_table) {
            TluPacked packed = tlu_unit_get_table(&work->items);
            if (!tlu_unpack(work->packer, &packed, &table, error))
                return false;
            if (!packed.is_compressed)
                hash = tlu_table_hash(&table, work->hasher);
        }
        tlu_checker_bind(checker, params, &table);
        TluAudit found = {item->table, item->slice.cell, 0, hash};
        if (item->audits && !audit(work, checker, found, findings->audits, error))
            return false;
        judge(checker, item->slice, findings);
    }
    return true;
}

static bool check(Work *work, GByteArray *reply, GError **error) {
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(TluSlice));
    g_autoptr(GByteArray) audits = g_byte_array_new();
    Findings findings = {.left = left, .audits = audits};
    TluTally *tally = &findings.checked.tally;
    bool is_done = check_items(work, &findings, error);
    tlu_wire_put(reply, &findings.checked, sizeof findings.checked);
    tlu_wire_put(reply, tally->histogram, tally->bins * sizeof(uint64_t));
    tlu_wire_put(reply, left->data, left->len * sizeof(TluSlice));
    tlu_wire_put(reply, audits->data, audits->len);
    tlu_tally_clear(tally);
    return is_done;
}

GByteArray *tlu_unit_run(const GByteArray *unit, const TluKernel *kernel) {
    g_autoptr(TluPacker) packer = tlu_packer_new();
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    Work work = {
        .items = tlu_wire_open(unit), .kernel = kernel, .packer = packer, .hasher = hasher};
    work.head = tlu_wire_get(&work.items, TluUnitHead, 1);
    work.site.name = tlu_wire_get_text(&work.items);
    work.site.program = work.head->program;
    work.site.program.code = tlu_wire_get(&work.items, TluInstruction, work.site.program.length);

    GByteArray *reply = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    tlu_wire_put(reply, &(TluReplyHead){TLU_PASS, work.head->ticket}, sizeof(TluReplyHead));
    if (!(work.head->kind == TLU_UNIT_BUILD ? build : check)(&work, reply, &error)) {
        g_byte_array_set_size(reply, 0);
        tlu_wire_put(reply, &(TluReplyHead){tlu_error_status(error), 0}, sizeof(TluReplyHead));
        tlu_wire_put_text(reply, error->message);
    }
    return reply;
}

bool tlu_reply_open(TluReader *reply, uint32_t *ticket, GError **error) {
    const TluReplyHead *head = tlu_wire_get(reply, TluReplyHead, 1);
    *ticket = head->ticket;
    if (head->status != TLU_PASS)
        tlu_error_set(error, head->status, "%s", tlu_wire_get_text(reply));
    return head->status == TLU_PASS;
}
