#include "src/tables/circuit.h"

// The indices that inputs would take if nothing clamped them.
static TluRange unclamped_reach(const TluSite *site, uint32_t input) {
    TluRange reach = {0, 0};
    for (const TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++) {
        TluIndexRule rule = tlu_cell_rule(cell, input, site->inputs[input].rule);
        TluRange bounds = tlu_cell_bounds(site, cell, input);
        rule.clamps = false;
        reach =
            tlu_range_hull(reach, tlu_index_reach(rule, (TluRange){bounds.lo - rule.window.lo,
                                                                   bounds.hi - rule.window.lo}));
    }
    return reach;
}

// Starts the indices at 0, and saturates them if they would need too many bits.
static void fit_window(TluGate *gate, TluRange reach, TluIndexRule rule) {
    int block = rule.bits - 1, most = rule.bits + 1 + tlu_index_slack(rule);
    int64_t size = INT64_C(1) << block, below = -(reach.lo >> block);
    gate->first = -reach.lo;
    gate->bits = MAX(tlu_range_width((TluRange){0, reach.hi - reach.lo}), rule.bits);
    gate->lift = gate->first;
    if (gate->bits <= most)
        return;
    below = MAX(below, 1);
    gate->lift = below * size;
    gate->first = size;
    gate->bits = most;
    gate->coarse_shift = gate->shift + block;
    gate->coarse_bits = MAX(tlu_range_width((TluRange){0, below + (reach.hi >> block)}), 3);
    gate->blocks = (TluRange){below - 1, below + 2};
}

TluGate tlu_gate(const TluSite *site, uint32_t input) {
    TluIndexRule rule = site->inputs[input].rule;
    TluGate gate = {rule.shift, rule.bits, rule.is_signed, .first = tlu_index_range(rule).lo};
    if (rule.clamps)
        fit_window(&gate, unclamped_reach(site, input), rule);
    return gate;
}

TluShape tlu_site_shape(const TluSite *site) {
    TluShape shape = site->cell_shape;
    for (uint32_t k = 0; k < site->program.inputs; k++)
        if (tlu_shape_count(&site->inputs[k].shape) < 0 ||
            !tlu_shape_broadcast(&shape, &site->inputs[k].shape))
            return TLU_UNKNOWN_SHAPE;
    return shape;
}

TluCost tlu_site_cost(const TluSite *site) {
    TluShape shape = tlu_site_shape(site);
    TluCost cost = {tlu_shape_count(&shape), .looking_up = 1};
    int packed = 0;
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        TluIndexRule rule = site->inputs[k].rule;
        TluGate gate = tlu_gate(site, k);
        cost.rounding += rule.rounding == TLU_APPROXIMATE ? 0 : gate.shift;
        cost.clamping += gate.coarse_bits ? gate.coarse_shift + 1 : 0;
        cost.looking_up += site->program.inputs > 1 && tlu_gate_is_placed(&gate, rule);
        packed += rule.bits;
        cost.widest = MAX(MAX(cost.widest, packed), MAX(gate.bits, gate.coarse_bits));
    }
    if (__builtin_mul_overflow(cost.lookups, cost.rounding + cost.clamping + cost.looking_up,
                               &cost.bootstraps))
        cost.lookups = TLU_UNKNOWN;
    return cost;
}
