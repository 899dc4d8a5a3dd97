#include "src/forms/loaded.h"

#include "src/base/numbering.h"

// Gives each cell its row, and appends the first cell of each row to `firsts`.
static uint32_t *find_rows(TluArena *arena, const TluSite *site, GArray *firsts) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    TluNumbering *tables = tlu_numbering_new(scratch);
    uint32_t *rows = tlu_new(arena, uint32_t, site->cell_count);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        rows[i] = tlu_number_of(tables, &site->cells[i].table, sizeof(uint32_t), firsts->len);
        if (rows[i] == firsts->len)
            g_array_append_val(firsts, i);
    }
    return rows;
}

static bool load_tables(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                        const uint32_t *firsts, TluLoaded *loaded, GError **error) {
    const TluCell *cells = loaded->site->cells;
    TluRange all = {0, 0}; // holds the range of each table's type
    for (uint32_t row = 0; row < loaded->count; row++) {
        TluType type = tlu_plan_table(plan, cells[firsts[row]].table)->type;
        all = tlu_range_hull(all,
                             (TluRange){(int64_t)tlu_type_min(type), (int64_t)tlu_type_max(type)});
    }
    loaded->values = tlu_tensor_new(arena, tlu_table_type(all),
                                    &(TluShape){1, {(int64_t)loaded->entries * loaded->count}});
    if (!tlu_arena_check(arena, error))
        return false;
    g_autoptr(TluPacker) packer = tlu_packer_new();
    size_t size = tlu_type_size(loaded->values->type);
    char *next = loaded->values->data;
    for (uint32_t row = 0; row < loaded->count; row++) {
        TluTable table;
        if (!tlu_store_read(plan, store, cells[firsts[row]].table, packer, &table, error))
            return false;
        for (uint32_t entry = 0; entry < table.entries; entry++, next += size) {
            int64_t value = tlu_table_at(&table, entry);
            loaded->range = tlu_range_hull(loaded->range, (TluRange){value, value});
            memcpy(next, &value, size);
        }
    }
    return true;
}

const TluLoaded *tlu_site_load(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                               const TluSite *site, GError **error) {
    TluLoaded *loaded = tlu_new(arena, TluLoaded, 1);
    *loaded = (TluLoaded){site, .entries = tlu_site_entries(site), .range = TLU_NO_RANGE};
    for (uint32_t i = 0; site->rebases && i < site->cell_count; i++)
        loaded->range =
            tlu_range_hull(loaded->range, (TluRange){site->rebases[i].lo, site->rebases[i].hi});
    if (site->rebases)
        return loaded;
    g_autoptr(GArray) cells = g_array_new(false, false, sizeof(uint32_t));
    loaded->rows = find_rows(arena, site, cells);
    loaded->count = cells->len;
    const uint32_t *firsts = (const uint32_t *)cells->data;
    if (!tlu_site_has_forms(site))
        return load_tables(arena, plan, store, firsts, loaded, error) ? loaded : NULL;
    TluForm *forms = tlu_new(arena, TluForm, loaded->count);
    for (uint32_t row = 0; row < loaded->count; row++) {
        if (!tlu_store_read_form(arena, plan, store, site, firsts[row], &forms[row], error))
            return NULL;
        loaded->range = tlu_range_hull(loaded->range, forms[row].outer.range);
    }
    loaded->forms = forms;
    return loaded;
}

int64_t tlu_loaded_apply(const TluLoaded *loaded, uint32_t cell, const int64_t *inputs) {
    const TluSite *site = loaded->site;
    if (loaded->forms)
        return tlu_form_apply(&loaded->forms[loaded->rows[cell]], inputs, &(TluCursor){0});
    return site->rebases
               ? tlu_rebase_apply(&site->rebases[cell], inputs[0])
               : tlu_loaded_at(loaded, loaded->rows[cell], tlu_site_entry(site, cell, inputs));
}
