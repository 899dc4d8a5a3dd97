#include "verify/unit.h"

#include "src/forms/words.h"
#include "verify/estimate.h"

typedef struct {
    TluZone zone;
    TluMethod method;
    uint32_t samples; // of each audited table, for the reference evaluator
    uint64_t allowance;
    TluSiteInfo info;
    TluProgram program, ideal;
} Head;

typedef struct {
    Head head;
    TluReader *items;
    TluChecker *checker;
    TluPacker *packer, *unpacker;
    TluHasher *hasher;
    TluTable table; // of the current item
    TluChecked checked;
    GArray *left, *spans; // the slices that it did not finish, and the parts that it checked
    GByteArray *audits;
} Work;

GByteArray *tlu_unit_new(const TluSite *site, TluZone zone, TluMethod method, uint64_t allowance) {
    Head head = {
        zone,          method,     tlu_samples_a_table(site), allowance, tlu_site_info(site),
        site->program, site->ideal};
    GByteArray *unit = tlu_task_new(TLU_UNIT_TASK);
    tlu_wire_put(unit, &head, sizeof head);
    tlu_wire_put_text(unit, site->name);
    tlu_wire_put(unit, site->program.code, site->program.length * sizeof(TluInstruction));
    tlu_wire_put(unit, site->ideal.code, site->ideal.length * sizeof(TluInstruction));
    tlu_wire_put(unit, site->given.values, site->given.count * sizeof(int64_t));
    return unit;
}

void tlu_unit_put_item(GByteArray *unit, const TluItem *item, const TluSite *site) {
    TluBinding binding = tlu_site_binding(site, item->slice.cell);
    TluSiteInfo info = tlu_site_info(site);
    tlu_wire_put(unit, item, sizeof *item);
    tlu_wire_put(unit, binding.params, site->program.params * sizeof(double));
    if (binding.rebase)
        tlu_wire_put(unit, binding.rebase, sizeof(TluRebase));
    if (tlu_info_needs_cell(&info))
        tlu_wire_put(unit, binding.cell, sizeof(TluCell));
}

static TluBinding get_binding(Work *work) {
    TluBinding binding = {.params = tlu_wire_get(work->items, double, work->head.program.params)};
    if (work->head.info.kind == TLU_REBASE_SITE)
        binding.rebase = tlu_wire_get(work->items, TluRebase, 1);
    if (tlu_info_needs_cell(&work->head.info))
        binding.cell = tlu_wire_get(work->items, TluCell, 1);
    return binding;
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

// A table that is to be stored is checked as it comes back out of its compressed bytes.
static bool load_table(Work *work, const TluItem *item, TluPacked *packed, GError **error) {
    if (item->origin == TLU_TABLE_NONE || item->origin == TLU_TABLE_AS_BEFORE)
        return true;
    if (item->origin == TLU_TABLE_BROUGHT)
        *packed = tlu_unit_get_table(work->items);
    else if (!tlu_checker_build(work->checker, &work->table, error))
        return false;
    else if (item->audits)
        *packed = tlu_pack(work->packer, &work->table);
    return ((item->origin == TLU_TABLE_TO_BUILD && !item->audits) ||
            tlu_unpack(work->unpacker, packed, &work->table, error)) &&
           tlu_checker_load(work->checker, &work->table, error);
}

static TluStored describe(const TluTable *table, TluHasher *hasher) {
    bool is_form = table->type == TLU_FORM_WORDS;
    return (TluStored){tlu_table_hash(table, hasher), table->type, table->entries,
                       .form = is_form ? tlu_words_kind(table) : TLU_TABLE,
                       is_form && tlu_words_claim_exact(table)};
}

static bool audit(Work *work, const TluItem *item, const TluPacked *packed, GError **error) {
    if (item->origin == TLU_TABLE_NONE)
        return tlu_checker_sample(work->checker, &item->slice, work->head.samples, error);
    g_autoptr(GArray) wrong = g_array_new(false, false, sizeof(TluWrongEntry));
    if (!tlu_checker_audit(work->checker, &work->table, work->head.samples, wrong, error))
        return false;
    TluAudit found = {item->slice.cell, wrong->len, describe(&work->table, work->hasher)};
    tlu_wire_put(work->audits, &found, sizeof found);
    tlu_wire_put(work->audits, wrong->data, wrong->len * sizeof(TluWrongEntry));
    if (item->origin == TLU_TABLE_TO_BUILD)
        tlu_unit_put_table(work->audits, packed);
    return true;
}

static void compare(Work *work, TluSlice slice) {
    TluChecked *checked = &work->checked;
    uint64_t before = checked->tally.points;
    TluSlice done = slice;
    TluSpan span = {slice.origin, {slice.lo[0], slice.lo[1]}, 0};
    if (tlu_checker_is_spent(work->checker) ||
        !tlu_checker_compare(work->checker, &work->table, &slice, &checked->tally))
        checked->slices_left = g_array_append_val(work->left, slice)->len;
    span.count = (checked->tally.points - before) / slice.weight;
    checked->scanned += span.count;
    done.hi[0] = done.lo[0] + (int64_t)span.count - 1; // a site that has an ideal has one input
    if (span.count && !checked->zone.is_outside)
        tlu_checker_measure(work->checker, done, &checked->tally.distance);
    checked->spans = g_array_append_vals(work->spans, &span, span.count > 0)->len;
}

static bool do_items(Work *work, const char *name, GByteArray *output, GError **error) {
    tlu_checker_allow(work->checker, work->head.allowance);
    while (tlu_wire_has_more(work->items)) {
        const TluItem *item = tlu_wire_get(work->items, TluItem, 1);
        TluPacked packed = {0};
        tlu_checker_bind(work->checker, get_binding(work));
        if (!load_table(work, item, &packed, error) ||
            (item->audits && !audit(work, item, &packed, error)))
            return tlu_site_blame(&(TluSite){.name = name}, item->slice.cell, error);
        compare(work, item->slice);
    }
    const TluChecked *checked = &work->checked;
    tlu_wire_put(output, checked, sizeof *checked);
    tlu_wire_put(output, work->left->data, checked->slices_left * sizeof(TluSlice));
    tlu_wire_put(output, checked->tally.histogram, checked->tally.bins * sizeof(uint64_t));
    tlu_wire_put(output, work->spans->data, checked->spans * sizeof(TluSpan));
    tlu_wire_put(output, work->audits->data, work->audits->len);
    return true;
}

bool tlu_unit_run(TluReader *input, const TluKernel *kernel, GByteArray *output, GError **error) {
    Head head = *tlu_wire_get(input, Head, 1);
    const char *name = tlu_wire_get_text(input);
    head.program.code = tlu_wire_get(input, TluInstruction, head.program.length);
    head.ideal.code = tlu_wire_get(input, TluInstruction, head.ideal.length);
    head.info.given.values = tlu_wire_get(input, int64_t, head.info.given.count);
    g_autoptr(TluChecker) checker = tlu_checker_new(head.method, kernel, &head.program, &head.info);
    if (head.ideal.length)
        tlu_checker_set_ideal(checker, &head.ideal);
    g_autoptr(TluPacker) packer = tlu_packer_new(), unpacker = tlu_packer_new();
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(TluSlice));
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(TluSpan));
    g_autoptr(GByteArray) audits = g_byte_array_new();
    Work work = {head,         input, checker, packer, unpacker, hasher, .checked.zone = head.zone,
                 .left = left, spans, audits};
    bool is_done = do_items(&work, name, output, error);
    tlu_tally_clear(&work.checked.tally);
    return is_done;
}
