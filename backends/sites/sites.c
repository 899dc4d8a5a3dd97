#include "backends/sites/sites.h"

#include <inttypes.h>

#include "backends/arrays.h"
#include "src/tables/circuit.h"
#include "verify/verdict.h"

bool tlu_shipment_check_size(const TluShipment *shipment, GError **error) {
    uint64_t entries = 0;
    for (guint i = shipment->first; i < shipment->end; i++) {
        const TluSite *site = tlu_plan_site(shipment->plan, i);
        entries += (uint64_t)tlu_site_tables(site) * tlu_site_entries(site);
        if (tlu_site_has_forms(site) &&
            !tlu_forms_count(shipment->plan, shipment->store, site, &entries, error))
            return false;
    }
    return entries <= TLU_MAX_WRITTEN_ENTRIES ||
           tlu_bad_input(
               error,
               "the sites have %" PRIu64
               " entries and thresholds, and at most %d are written as text; export one --site at a time, or compile with --clamp and fewer --keep-bits",
               entries, TLU_MAX_WRITTEN_ENTRIES);
}

const char *tlu_shipment_caption(const TluShipment *shipment, guint site) {
    return tlu_site_caption(shipment->arena, tlu_plan_site(shipment->plan, site),
                            tlu_results_tally(shipment->results, site)->max_error);
}

const char *tlu_shipment_credit(const TluShipment *shipment) {
    return tlu_arena_printf(shipment->arena,
                            "Written by tluforge from the artifact %.16s, whose verdict is %s.",
                            tlu_hash_text(&shipment->results->digest).text,
                            tlu_verdict(shipment->plan, shipment->results));
}

bool tlu_shipment_rounds(const TluShipment *shipment) {
    for (guint i = shipment->first; i < shipment->end; i++)
        if (tlu_circuit_rounds(tlu_plan_site(shipment->plan, i)))
            return true;
    return false;
}

TluRange tlu_cell_verified(const TluSite *site, uint32_t cell, uint32_t input) {
    const TluCell *own = &site->cells[cell];
    return site->options.clamps ? tlu_cell_bounds(site, own, input) : tlu_cell_domain(own, input);
}

const TluTensor *tlu_cell_rules(TluArena *arena, const TluSite *site) {
    enum { OF_REBASE = 5, OF_PLACING = sizeof(TluPlacing) / sizeof(int64_t) };
    size_t columns = site->rebases ? OF_REBASE : OF_PLACING * site->program.inputs;
    int64_t *rows = tlu_new(arena, int64_t, columns * site->cell_count), *row = rows;
    for (uint32_t i = 0; i < site->cell_count; i++, row += columns) {
        const TluRebase *it = tlu_site_rebase(site, i);
        if (it)
            memcpy(row, (int64_t[]){it->multiplier, it->shift, it->zero, it->lo, it->hi},
                   OF_REBASE * sizeof *row);
        for (uint32_t k = 0; !it && k < site->program.inputs; k++)
            ((TluPlacing *)row)[k] = tlu_site_placing(site, i, k);
    }
    bool is_uniform =
        memcmp(rows, rows + columns, (site->cell_count - 1) * columns * sizeof *rows) == 0;
    TluShape shape = {2, {is_uniform ? 1 : site->cell_count, (int64_t)columns}};
    return tlu_arena_copy(arena, &(TluTensor){TLU_INT64, shape, tlu_shape_count(&shape), rows}, 1,
                          sizeof(TluTensor));
}
