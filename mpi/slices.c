#include "mpi/slices.h"

// All that decides a cell's results. It has no padding, so its bytes can be compared.
typedef struct {
    int64_t lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS];
    TluRange output;
    uint32_t recipe, table;
} Likeness;

GArray *tlu_site_items(const TluSite *site, const uint32_t *recipes, uint32_t *audited) {
    GArray *items = g_array_new(false, false, sizeof(TluCheckItem));
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        const TluCell *cell = &site->cells[i];
        Likeness likeness = {{cell->lo[0], cell->lo[1]},
                             {cell->hi[0], cell->hi[1]},
                             cell->output,
                             recipes[i],
                             cell->table};
        g_autoptr(GBytes) key = g_bytes_new(&likeness, sizeof likeness);
        guint twin = GPOINTER_TO_UINT(g_hash_table_lookup(seen, key));
        if (twin) {
            g_array_index(items, TluCheckItem, twin - 1).slice.weight++;
            continue;
        }
        TluCheckItem item = {
            .slice = {i, 1, {cell->lo[0], cell->lo[1]}, {cell->hi[0], cell->hi[1]}, cell->output},
            .table = cell->table,
            .audits = audited[recipes[i]] != cell->table + 1,
        };
        audited[recipes[i]] = cell->table + 1;
        g_array_append_val(items, item);
        g_hash_table_insert(seen, g_steal_pointer(&key), GUINT_TO_POINTER(items->len));
    }
    return items;
}

bool tlu_item_split(TluCheckItem *item, uint64_t points, TluCheckItem *front) {
    TluSlice *slice = &item->slice;
    int axis = slice->lo[0] == slice->hi[0];
    uint64_t extent = (uint64_t)(slice->hi[axis] - slice->lo[axis]) + 1;
    uint64_t taken = MAX(points / (tlu_slice_points(slice) / extent), 1);
    *front = *item;
    if (taken >= extent)
        return false;
    slice->lo[axis] += (int64_t)taken;
    front->slice.hi[axis] = slice->lo[axis] - 1;
    item->audits = false;
    return true;
}
