#include "src/forms/loaded.h"

// Appends the numbers of the distinct tables.
static uint32_t *find_rows(TluArena *arena, const TluSite *site, GArray *numbers) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    uint32_t *rows = tlu_new(arena, uint32_t, site->cell_count);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        uint32_t *table = &site->cells[i].table;
        const uint32_t *row = g_hash_table_lookup(seen, table);
        rows[i] = row ? *row : g_array_append_vals(numbers, table, 1)->len - 1;
        g_hash_table_insert(seen, table, &rows[i]);
    }
    return rows;
}

static TluType common_type(const TluPlan *plan, const GArray *numbers) {
    TluRange values = {0, 0};
    for (guint i = 0; i < numbers->len; i++) {
        TluType type = tlu_plan_table(plan, g_array_index(numbers, uint32_t, i))->type;
        values = tlu_range_hull(
            values, (TluRange){(int64_t)tlu_type_min(type), (int64_t)tlu_type_max(type)});
    }
    return tlu_table_type(values);
}

static bool load_tables(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                        TluLoaded *loaded, GError **error) {
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(TluPacker) packer = tlu_packer_new();
    loaded->rows = find_rows(arena, loaded->site, numbers);
    loaded->count = numbers->len;
    loaded->values = tlu_tensor_new(arena, common_type(plan, numbers),
                                    &(TluShape){1, {(int64_t)loaded->entries * loaded->count}});
    if (!tlu_arena_check(arena, error))
        return false;
    size_t size = tlu_type_size(loaded->values->type);
    char *next = loaded->values->data;
    for (guint i = 0; i < numbers->len; i++) {
        TluTable table;
        if (!tlu_store_read(plan, store, g_array_index(numbers, uint32_t, i), packer, &table,
                            error))
            return false;
        for (uint32_t entry = 0; entry < table.entries; entry++, next += size) {
            int64_t value = tlu_table_at(&table, entry);
            loaded->range = tlu_range_hull(loaded->range, (TluRange){value, value});
            memcpy(next, &value, size);
        }
    }
    return true;
}

static bool load_forms(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                       TluLoaded *loaded, GError **error) {
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint32_t));
    loaded->rows = find_rows(arena, loaded->site, numbers);
    TluForm *forms = tlu_new(arena, TluForm, numbers->len);
    loaded->forms = forms;
    for (uint32_t cell = 0; cell < loaded->site->cell_count; cell++) {
        if (loaded->rows[cell] < loaded->count)
            continue;
        TluForm *form = &forms[loaded->count++];
        if (!tlu_store_read_form(arena, plan, store, loaded->site, cell, form, error))
            return false;
        loaded->range = tlu_range_hull(loaded->range, form->outer.range);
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
    return site->rebases || (tlu_site_has_forms(site) ? load_forms : load_tables)(
                                arena, plan, store, loaded, error)
               ? loaded
               : NULL;
}

int64_t tlu_loaded_apply(const TluLoaded *loaded, uint32_t cell, const int64_t *inputs) {
    const TluSite *site = loaded->site;
    if (loaded->forms)
        return tlu_form_apply(&loaded->forms[loaded->rows[cell]], inputs, &(TluCursor){0});
    return site->rebases
               ? tlu_rebase_apply(&site->rebases[cell], inputs[0])
               : tlu_loaded_at(loaded, loaded->rows[cell], tlu_site_entry(site, cell, inputs));
}
