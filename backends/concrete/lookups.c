// Sites, and the maxima that also take tables, as the objects of runtime.py.
#include <inttypes.h>

#include "backends/concrete/script.h"
#include "src/tables/circuit.h"

static const char *truth(bool value) {
    return value ? "True" : "False";
}

static double noise_of_table(int bits) {
    return ldexp(1, 2 * tlu_table_noise(bits));
}

void tlu_script_check_noise(TluScript *self, const char *tensor, int bits, double noise) {
    double noisy = log2(fmax(noise, 1)) / 2;
    if (bits > TLU_CONCRETE_INTEGER_BITS || bits + noisy > TLU_CONCRETE_NOISY_BITS)
        tlu_script_refuse(
            self,
            "'%s' has %d bits and %.1f of noise, but Concrete holds at most %d, and %d with the noise; narrow it with --ranges and --no-clamp, give the tables before it fewer --keep-bits (a MaxPool's comparisons keep all theirs), or quantize the model to fewer bits",
            tensor, bits, noisy, TLU_CONCRETE_INTEGER_BITS, TLU_CONCRETE_NOISY_BITS);
}

// An assumed range is trusted only where the export warns that it is.
TluRange tlu_script_bounds(TluScript *self, const TluValue *value) {
    const TluWiring *wiring = self->wiring;
    TluRange assumed = tlu_bounds_hull(wiring->emitter.sources[value->id]->bounds);
    if (!wiring->proved || tlu_unchecked_outsides(self->shipment->plan))
        return assumed;
    TluRange proved = wiring->proved[value->id];
    if (proved.lo > proved.hi)
        tlu_script_refuse(self, "only an assumed range bounds '%s'; compile without --ranges",
                          value->name);
    return tlu_range_hull(proved, assumed);
}

TluTerm tlu_script_greatest(TluScript *self, TluTerm parts, int64_t count, TluRange bounds) {
    int64_t span = bounds.hi - bounds.lo;
    int bits = tlu_range_width((TluRange){-span - !span, span});
    if (bits > TLU_CONCRETE_ROUNDED_TABLE_BITS)
        tlu_script_refuse(
            self,
            "comparing its inputs takes a table of %d bits, and Concrete at most %d; quantize them before it",
            bits, TLU_CONCRETE_ROUNDED_TABLE_BITS);
    return (TluTerm){TLU_CODE(self, "greatest(%s, Index(0, %d, is_signed=True), %" PRId64 ")",
                              parts.code, bits, span),
                     parts.noise + ceil(log2((double)count)) * noise_of_table(bits)};
}

static const char *of_cells(TluScript *self, const TluTensor *numbers) {
    numbers = tlu_tensor_compact(self->arena, numbers);
    return tlu_script_integers(
        self,
        numbers->count > 1 ? numbers : tlu_tensor_view(self->arena, numbers, &TLU_SCALAR_SHAPE));
}

static const char *saturation_code(TluScript *self, const TluGate *gate) {
    if (!gate->coarse_bits)
        return "None";
    return TLU_CODE(self, "Saturation(Index(%d, %d), %" PRId64 ", %" PRId64 ", %" PRId64 ")",
                    gate->coarse_shift, gate->coarse_bits, tlu_gate_coarse_offset(gate),
                    gate->blocks.lo, gate->blocks.hi);
}

static const char *gate_code(TluScript *self, const TluSite *site, uint32_t input, double noise) {
    enum { FACTOR, OFFSET, LAST, FACTS };
    TluGate gate = tlu_gate(site, input);
    TluShape shape = tlu_gate_shape(site, input);
    TluField *facts[FACTS];
    for (int i = 0; i < FACTS; i++)
        facts[i] = tlu_tensor_new(self->arena, TLU_FLOAT64, &site->cell_shape);
    for (uint32_t i = 0; i < facts[LAST]->count; i++) {
        TluGateCell cell = tlu_gate_cell(&gate, site, i, input);
        tlu_field_values(facts[FACTOR])[i] = (double)cell.factor;
        tlu_field_values(facts[OFFSET])[i] = (double)cell.offset;
        tlu_field_values(facts[LAST])[i] = (double)cell.last;
    }
    tlu_script_check_noise(self, site->inputs[input].tensor, tlu_gate_width(&gate),
                           noise * pow(tlu_field_fold(fmax, facts[FACTOR]), 2));
    return TLU_CODE(
        self,
        "\n    Gate(%s, %s, %s, %s,\n         Index(%d, %d, is_signed=%s, is_exact=%s), %" PRId64
        ", %s),",
        tlu_script_shape(self, &shape), of_cells(self, facts[FACTOR]),
        of_cells(self, facts[OFFSET]), saturation_code(self, &gate), gate.shift, gate.bits,
        truth(gate.is_signed), truth(gate.rounding != TLU_APPROXIMATE), gate.first,
        of_cells(self, facts[LAST]));
}

static const char *site_code(TluScript *self, const TluLoaded *loaded, const TluTerm *inputs) {
    const TluSite *site = loaded->site;
    const char *gates = "";
    for (uint32_t k = 0; k < site->program.inputs; k++)
        gates = TLU_CODE(self, "%s%s", gates, gate_code(self, site, k, inputs[k].noise));
    const TluTensor *tables = tlu_tensor_view(self->arena, loaded->values,
                                              &(TluShape){2, {loaded->count, loaded->entries}});
    TluTensor rows = {TLU_UINT32, site->cell_shape, site->cell_count, (void *)loaded->rows};
    const char *caption = tlu_shipment_caption(
        self->shipment, (guint)(site - tlu_plan_site(self->shipment->plan, 0)));
    return tlu_script_constant(self, TLU_CODE(self, "Site(%s, %s, [  # %s%s\n])",
                                              tlu_script_integers(self, tables),
                                              of_cells(self, &rows), caption, gates));
}

static TluTerm supplied(TluScript *self, const TluSupply *supply) {
    TluTerm x = tlu_script_integer(self, (TluValue *)supply->source);
    for (uint32_t k = 0; k < supply->move_count; k++)
        x.code = tlu_script_move(self, supply->moves[k], x.code, "0");
    return x;
}

static bool is_placed(const TluSite *site, uint32_t input) {
    TluGate gate = tlu_gate(site, input);
    return tlu_gate_is_placed(&gate, site->inputs[input].rule);
}

static TluTerm look_up(TluScript *self, const TluLeg *leg) {
    const TluShipment *shipment = self->shipment;
    const TluSite *site = tlu_plan_site(shipment->plan, leg->site);
    TluTerm inputs[TLU_MAX_INPUTS] = {0};
    for (uint32_t k = 0; k < site->program.inputs; k++)
        inputs[k] = supplied(self, &leg->supplies[k]);
    const TluLoaded *loaded = tlu_circuit_check(site, self->rounds, tlu_script_error(self))
                                  ? tlu_site_load(self->arena, shipment->plan, shipment->store,
                                                  site, tlu_script_error(self))
                                  : NULL;
    if (!loaded)
        return (TluTerm){"", 1};
    self->widest = MAX(self->widest, tlu_site_cost(site).widest);
    const char *name = site_code(self, loaded, inputs);
    if (site->program.inputs == 1)
        return (TluTerm){TLU_CODE(self, "%s.of_one(%s)", name, inputs[0].code),
                         noise_of_table(tlu_gate(site, 0).bits)};
    return (TluTerm){TLU_CODE(self, "%s.of_two(%s, %s, %d, (%s, %s))", name, inputs[0].code,
                              inputs[1].code, 1 << site->inputs[1].rule.bits,
                              truth(is_placed(site, 0)), truth(is_placed(site, 1))),
                     noise_of_table(site->inputs[0].rule.bits + site->inputs[1].rule.bits)};
}

static TluTerm leg_term(TluScript *self, const TluLeg *leg, const TluTerm *children) {
    switch (leg->kind) {
    case TLU_LEG_SITE: return look_up(self, leg);
    case TLU_LEG_IDENTITY: return supplied(self, leg->supplies);
    case TLU_LEG_CONSTANT:
        return (TluTerm){TLU_CODE(self, "(fhe.zeros(%s) + %s)",
                                  tlu_script_shape(self, &leg->value->shape),
                                  tlu_script_integers(self, leg->constant)),
                         0};
    case TLU_LEG_LAYOUT:
        return (TluTerm){tlu_script_move(self, leg->through, children->code,
                                         tlu_script_fill(self, leg->constant)),
                         children->noise};
    case TLU_LEG_CONCAT: return tlu_script_join(self, leg->through->producer, children);
    default:
        return (TluTerm){
            tlu_script_refuse(self,
                              "part of what it quantizes has no table; `tluforge plan` says why"),
            0};
    }
}

// A leg with several parents is computed once, and named.
TluTerm tlu_script_route(TluScript *self, const TluValue *value) {
    const TluRoute *route = &self->wiring->routes[value->id];
    g_autofree TluTerm *terms = g_new0(TluTerm, route->leg_count);
    g_autofree uint32_t *parents = g_new0(uint32_t, route->leg_count);
    g_autoptr(GString) shared = g_string_new(NULL);
    for (uint32_t i = 0; i < route->leg_count; i++)
        parents[route->legs[i].first_child] += route->legs[i].kind == TLU_LEG_LAYOUT;
    for (uint32_t i = route->leg_count; i-- > 0;) {
        const TluLeg *leg = &route->legs[i];
        terms[i] = leg_term(self, leg, &terms[leg->first_child]);
        terms[i].code = TLU_CODE(self, "spread(%s, %s)", terms[i].code,
                                 tlu_script_shape(self, &leg->value->shape));
        if (parents[i] > 1) {
            g_string_append_printf(shared, "(part%u := %s), ", i, terms[i].code);
            terms[i].code = TLU_CODE(self, "part%u", i);
        }
    }
    if (shared->len)
        terms[0].code = TLU_CODE(self, "(%s%s)[-1]", shared->str, terms[0].code);
    return terms[0];
}
