#include "src/tables/circuit.h"

// A cell with a one-point window ignores its input, so it neither widens the site nor adds noise.
static bool is_constant(TluIndexRule rule) {
    return rule.clamps && rule.window.lo == rule.window.hi;
}

// Returns the indices that the inputs would take if nothing clamped them.
static TluRange unclamped_reach(const TluSite *site, uint32_t input) {
    TluRange reach = {0, 0};
    for (const TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++) {
        TluIndexRule rule = tlu_cell_rule(cell, input, site->inputs[input].rule);
        TluRange bounds = tlu_cell_bounds(site, cell, input);
        if (is_constant(rule))
            continue;
        rule.clamps = false;
        reach =
            tlu_range_hull(reach, tlu_index_reach(rule, (TluRange){bounds.lo - rule.window.lo,
                                                                   bounds.hi - rule.window.lo}));
    }
    return reach;
}

// Shifts the indices to start at 0, and saturates them if they would need too many bits.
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
    TluGate gate = {rule.rounding, rule.shift, rule.bits, rule.is_signed,
                    .first = tlu_index_range(rule).lo};
    if (rule.clamps)
        fit_window(&gate, unclamped_reach(site, input), rule);
    return gate;
}

static int64_t half_step(int shift) {
    return (INT64_C(1) << shift) / 2;
}

TluGateCell tlu_gate_cell(const TluGate *gate, const TluSite *site, uint32_t cell, uint32_t input) {
    TluIndexRule rule = tlu_cell_rule(&site->cells[cell], input, site->inputs[input].rule);
    TluGateCell own = {is_constant(rule) ? 0 : INT64_C(1) << (gate->shift - rule.shift),
                       gate->lift << gate->shift, (INT64_C(1) << rule.bits) - 1};
    own.offset -= gate->rounding == TLU_TRUNCATE ? half_step(gate->shift) : 0;
    if (rule.clamps) {
        own.offset -= rule.window.lo * own.factor;
        own.last = tlu_index_reach(rule, rule.window).hi;
    }
    return own;
}

int64_t tlu_gate_coarse_offset(const TluGate *gate) {
    return (gate->rounding == TLU_APPROXIMATE ? 0 : half_step(gate->shift)) -
           half_step(gate->coarse_shift);
}

static TluShape joined(TluShape shape, const TluShape *other) {
    return tlu_shape_count(&shape) >= 0 && tlu_shape_count(other) >= 0 &&
                   tlu_shape_broadcast(&shape, other)
               ? shape
               : TLU_UNKNOWN_SHAPE;
}

TluShape tlu_gate_shape(const TluSite *site, uint32_t input) {
    return joined(site->cell_shape, &site->inputs[input].shape);
}

TluShape tlu_site_shape(const TluSite *site) {
    return joined(tlu_gate_shape(site, 0), &site->inputs[site->program.inputs - 1].shape);
}

// A fit to concrete-python 2.11, for a table of `bits` after a rounding that removes `shift`. Both
// need less noise as the integers get wider, and so larger parameters.
static double complexity_of(int bits, int shift, bool is_exact) {
    static const double MILLIONS[] = {30, 30, 35, 48, 80, 130, 480, 1030, 2300, 5000, 13000};
    enum { LAST = G_N_ELEMENTS(MILLIONS) - 1 };
    double table = ldexp(MILLIONS[MIN(bits, LAST)], MAX(bits - LAST, 0));
    double growth = 1.25 + shift * (8.0 + shift) / 100;
    return 1e6 * (table * growth + (is_exact ? shift * (26 + 3 * shift) : 0));
}

// For one element: its clamp, and its rounding with the table after that if it has one.
static double gate_complexity(const TluGate *gate, bool has_table) {
    return (gate->coarse_bits ? complexity_of(gate->coarse_bits, gate->coarse_shift, true) : 0) +
           (has_table ? complexity_of(gate->bits, gate->shift, gate->rounding != TLU_APPROXIMATE)
                      : 0);
}

TluCost tlu_site_cost(const TluSite *site) {
    TluShape shape = tlu_site_shape(site);
    TluCost cost = {tlu_shape_count(&shape), .looking_up = 1};
    __int128 bootstraps = cost.lookups;
    int packed = 0;
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        TluIndexRule rule = site->inputs[k].rule;
        TluGate gate = tlu_gate(site, k);
        TluShape own = tlu_gate_shape(site, k);
        int rounding = rule.rounding == TLU_APPROXIMATE ? 0 : gate.shift;
        int clamping = gate.coarse_bits ? gate.coarse_shift + 1 : 0;
        int placing = site->program.inputs > 1 && tlu_gate_is_placed(&gate, rule);
        bootstraps += (__int128)tlu_shape_count(&own) * (rounding + clamping + placing);
        cost.complexity += (double)tlu_shape_count(&own) *
                           gate_complexity(&gate, placing || site->program.inputs == 1);
        cost.rounding += rounding;
        cost.clamping += clamping;
        cost.looking_up += placing;
        packed += rule.bits;
        cost.widest = MAX(MAX(cost.widest, packed), MAX(gate.bits, gate.coarse_bits));
    }
    if (site->program.inputs > 1)
        cost.complexity += (double)cost.lookups * complexity_of(packed, 0, true);
    cost.bootstraps = (int64_t)MIN(bootstraps, INT64_MAX);
    return cost;
}

bool tlu_circuit_rounds(const TluSite *site) {
    bool rounds = false;
    for (uint32_t k = 0; tlu_site_is_lookup(site) && k < site->program.inputs; k++) {
        TluGate gate = tlu_gate(site, k);
        rounds |= gate.shift || gate.coarse_bits;
    }
    return rounds;
}

static bool check_input(const TluSite *site, uint32_t k, int most, GError **error) {
    const TluSiteInput *input = &site->inputs[k];
    TluGate gate = tlu_gate(site, k);
    int width = MAX(tlu_gate_width(&gate),
                    tlu_range_width(input->rule.clamps ? input->proved : input->domain));
    if (width > TLU_CONCRETE_INTEGER_BITS)
        return tlu_bad_input(
            error, "'%s' needs %d bits, and Concrete has at most %d; narrow it with --ranges%s",
            input->tensor, width, TLU_CONCRETE_INTEGER_BITS,
            input->rule.clamps ? " and --no-clamp" : "");
    return !gate.coarse_bits ||
           (gate.coarse_bits <= most &&
            width + tlu_table_noise(gate.coarse_bits) <= TLU_CONCRETE_NOISY_BITS) ||
           tlu_bad_input(
               error,
               "'%s' has %d bits, and reaches too far beyond its window for Concrete to clamp it; narrow it with --ranges and --no-clamp",
               input->tensor, width);
}

static bool check_site(const TluSite *site, bool rounds, GError **error) {
    int most = rounds ? TLU_CONCRETE_ROUNDED_TABLE_BITS : TLU_CONCRETE_TABLE_BITS;
    if (site->rebases)
        return tlu_bad_input(
            error,
            "it is a rebase, and Concrete rescales only by tables; compile with --rebase table");
    if (tlu_site_has_forms(site))
        return tlu_bad_input(
            error, "it has an exact form in place of a table, and Concrete has only tables; "
                   "compile with --target concrete, or with --keep-bits");
    TluCost cost = tlu_site_cost(site);
    if (cost.lookups < 1)
        return tlu_bad_input(
            error,
            "the shape of its tensor is empty or not known; compile it again, with --dim for each symbolic dimension");
    for (uint32_t k = 0; k < site->program.inputs; k++)
        if (!check_input(site, k, most, error))
            return false;
    int spare = site->options.clamps && site->program.inputs == 1
                    ? 1 + (site->options.rounding == TLU_APPROXIMATE)
                    : 0;
    int fitting = TLU_CONCRETE_ROUNDED_TABLE_BITS / (int)site->program.inputs - spare;
    return cost.widest <= most ||
           tlu_bad_input(
               error,
               "it needs a table of %d bits, and Concrete takes at most %d%s; compile with --max-index-bits %d, or set that for this site in --sites",
               cost.widest, most, rounds ? " in a circuit that rounds" : "", fitting);
}

bool tlu_circuit_check(const TluSite *site, bool rounds, GError **error) {
    if (check_site(site, rounds, error))
        return true;
    return tlu_blame(error, "site '%s': ", site->name);
}
