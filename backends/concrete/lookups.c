// Sites, and the maxima and products that also take tables, as the objects of runtime.py.
#include <inttypes.h>

#include "backends/arrays.h"
#include "backends/concrete/script.h"

static const char *truth(bool value) {
    return value ? "True" : "False";
}

static double noise_of_table(int bits) {
    return ldexp(1, 2 * tlu_table_noise(bits));
}

void tlu_script_check_noise(TluScript *self, const char *tensor, int bits, double noise) {
    double noisy = log2(fmax(noise, 1)) / 2;
    if (bits > TLU_CONCRETE_INTEGER_BITS || bits + noisy > TLU_CONCRETE_NOISY_BITS)
        tlu_error_set(
            tlu_script_error(self), TLU_BAD_INPUT,
            "'%s' has %d bits and %.1f of noise, but Concrete holds at most %d, and %d with the noise; narrow it with --ranges and --no-clamp, give the tables before it fewer --keep-bits (a MaxPool's comparisons keep all theirs), or quantize the model to fewer bits",
            tensor, bits, noisy, TLU_CONCRETE_INTEGER_BITS, TLU_CONCRETE_NOISY_BITS);
}

TluTerm tlu_script_greatest(TluScript *self, TluTerm parts, double count, TluRange bounds) {
    int64_t span = bounds.hi - bounds.lo;
    int bits = tlu_range_width((TluRange){-span - !span, span});
    if (bits > TLU_CONCRETE_ROUNDED_TABLE_BITS)
        return TLU_REFUSE(
            self,
            "comparing its inputs takes a table of %d bits, but Concrete allows at most %d; quantize them before it",
            bits, TLU_CONCRETE_ROUNDED_TABLE_BITS);
    return (TluTerm){TLU_CODE(self, "greatest(%s, Index(0, %d, is_signed=True), %" PRId64 ")",
                              parts.code, bits, span),
                     .noise = parts.noise + ceil(log2(count)) * noise_of_table(bits)};
}

TluTerm tlu_script_multiply(TluScript *self, TluTerm a, TluTerm b, TluRange left, TluRange right) {
    int bits = tlu_range_width((TluRange){0, MAX(left.hi - left.lo + right.hi - right.lo, 1)});
    if (bits > TLU_CONCRETE_ROUNDED_TABLE_BITS)
        return TLU_REFUSE(
            self,
            "multiplying its encrypted operands takes tables of %d bits, but Concrete allows at most %d; quantize them to fewer bits",
            bits, TLU_CONCRETE_ROUNDED_TABLE_BITS);
    tlu_script_check_noise(self, self->node->name, bits + 1, a.noise + b.noise);
    const char *ends[] = {tlu_script_tuple(self, (int64_t[]){left.lo, left.hi}, 2),
                          tlu_script_tuple(self, (int64_t[]){right.lo, right.hi}, 2)};
    return (TluTerm){TLU_CODE(self, "multiply(%s, %s, %s, %s)", a.code, b.code, ends[0], ends[1]),
                     .noise = 2 * noise_of_table(bits)};
}

// A number for each cell, or one for all if they are equal.
static TluTerm of_cells(TluScript *self, const TluTensor *numbers) {
    numbers = tlu_tensor_compact(self->arena, numbers);
    return tlu_script_integers(
        self,
        numbers->count > 1 ? numbers : tlu_tensor_view(self->arena, numbers, &TLU_SCALAR_SHAPE));
}

static const char *gate_code(TluScript *self, const TluSite *site, uint32_t input, double noise) {
    TluGate gate = tlu_gate(site, input);
    TluShape shape = tlu_gate_shape(site, input);
    TluGateArrays cells = tlu_gate_arrays(self->arena, site, input);
    TluTerm factors = of_cells(self, cells.factors), offsets = of_cells(self, cells.offsets);
    tlu_script_check_noise(self, site->inputs[input].tensor, tlu_gate_width(&gate),
                           noise * factors.noise);
    const char *saturation =
        !gate.coarse_bits
            ? "None"
            : TLU_CODE(self, "Saturation(Index(%d, %d), %" PRId64 ", %" PRId64 ", %" PRId64 ")",
                       gate.coarse_shift, gate.coarse_bits, tlu_gate_coarse_offset(&gate),
                       gate.blocks.lo, gate.blocks.hi);
    return TLU_CODE(
        self,
        "\n    Gate(%s, %s, %s, %s,\n         Index(%d, %d, is_signed=%s, is_exact=%s), %" PRId64
        ", %s, %d, %s),",
        tlu_script_shape(self, &shape), factors.code, offsets.code, saturation, gate.shift,
        gate.bits, truth(gate.is_signed), truth(gate.rounding != TLU_APPROXIMATE), gate.first,
        of_cells(self, cells.lasts).code, site->inputs[input].rule.bits,
        truth(tlu_gate_is_placed(&gate, site->inputs[input].rule)));
}

static const char *gates_code(TluScript *self, const TluSite *site) {
    const char *gates = "";
    for (uint32_t k = 0; k < site->program.inputs; k++)
        gates = TLU_CODE(self, "%s%s", gates,
                         gate_code(self, site, k, tlu_script_tensor(self, k).noise));
    return gates;
}

static const char *site_code(TluScript *self, const TluLoaded *loaded, const char *gates) {
    const TluSite *site = loaded->site;
    const char *inputs = "";
    for (uint32_t k = 0; k < site->program.inputs; k++)
        inputs = TLU_CODE(self, "%s%s%s", inputs, k ? ", " : "", tlu_script_tensor(self, k).code);
    const char *tables = tlu_script_integers(self, tlu_loaded_tables(self->arena, loaded)).code;
    TluTensor rows = {TLU_UINT32, site->cell_shape, site->cell_count, .data = (void *)loaded->rows};
    const char *object =
        TLU_CODE(self, "Site(%s, %s, [  # %s%s\n])", tables, of_cells(self, &rows).code,
                 tlu_export_caption(self->request, (guint)self->node->attributes[0]), gates);
    return TLU_CODE(self, "%s.apply(%s)", tlu_script_constant(self, object), inputs);
}

// A cell declares only the outputs of its assumed domain. Outside that, a clamp can reach any entry
// of its table, which it may share with cells that have other domains.
static void bound_by_tables(TluScript *self, const TluLoaded *loaded) {
    TluField *lo = tlu_tensor_new(self->arena, TLU_FLOAT64, &loaded->site->cell_shape),
             *hi = tlu_tensor_new(self->arena, TLU_FLOAT64, &loaded->site->cell_shape);
    TluBounds rows =
        tlu_tensor_bounds(self->arena, tlu_loaded_tables(self->arena, loaded), TLU_AXIS(1));
    for (int64_t i = 0; i < MIN(lo->count, hi->count); i++) {
        tlu_field_values(lo)[i] = tlu_field_values(rows.lo)[loaded->rows[i] % rows.lo->count];
        tlu_field_values(hi)[i] = tlu_field_values(rows.hi)[loaded->rows[i] % rows.hi->count];
    }
    g_array_index(self->bounds.bounds, TluBounds, self->node->id) =
        (TluBounds){tlu_tensor_compact(self->arena, lo), tlu_tensor_compact(self->arena, hi)};
}

TluTerm tlu_script_site(TluScript *self) {
    const TluExportRequest *request = self->request;
    const TluSite *site = tlu_plan_site(request->plan, (size_t)self->node->attributes[0]);
    if (!tlu_circuit_check(site, self->rounds, tlu_script_error(self)))
        return (TluTerm){.code = ""};
    const char *gates = gates_code(self, site);
    const TluLoaded *loaded = request->store
                                  ? tlu_site_load(self->arena, request->plan, request->store, site,
                                                  tlu_script_error(self))
                                  : NULL;
    if (loaded && tlu_site_checks_outside(site) && !self->bounds.believes_ranges)
        bound_by_tables(self, loaded);
    self->widest = MAX(self->widest, tlu_site_cost(site).widest);
    int bits = site->program.inputs == 1 ? tlu_gate(site, 0).bits
                                         : site->inputs[0].rule.bits + site->inputs[1].rule.bits;
    TluTerm x = {loaded ? site_code(self, loaded, gates) : "", .noise = noise_of_table(bits)};
    return tlu_script_spread(self, x, &self->node->shape);
}
