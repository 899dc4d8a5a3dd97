// Each site as a function in Concrete's FHE dialects. src/tables/circuit.h has the circuit.
#include <inttypes.h>

#include "backends/arrays.h"
#include "backends/export.h"
#include "backends/text.h"
#include "io/file.h"
#include "src/base/numbering.h"

// A tensor of encrypted integers.
typedef struct {
    const char *name;
    TluShape shape;
    int bits;
    bool is_signed;
} Value;

typedef struct {
    TluArena *arena;
    GString *body;
    unsigned values;
    const TluLoaded *loaded;
} Function;

// A lookup whose table depends on the cell only through its key.
typedef struct Lookup Lookup;
struct Lookup {
    int64_t (*entry)(const Lookup *lookup, int64_t key, int64_t index);
    const TluGate *gate;
    const TluLoaded *loaded;
    const TluTensor *keys; // of the cells, or one for all
    int64_t stride;        // of an input's place in the site's table
    int bits;              // of the result, or 0 for the fewest
};

enum { ROW_SHIFT = 32 }; // a key has a cell's row of the tables above its last place

static const char *tensor_type(const Function *self, const TluShape *shape, const char *element) {
    return tlu_arena_printf(self->arena, "tensor<%sx%s>",
                            tlu_numbers_text(self->arena, shape->dims, shape->rank, "x"), element);
}

static const char *type_of(const Function *self, Value value) {
    return tensor_type(
        self, &value.shape,
        tlu_arena_printf(self->arena, "!FHE.e%sint<%d>", value.is_signed ? "s" : "", value.bits));
}

static const char *start_line(Function *self) {
    const char *name = tlu_arena_printf(self->arena, "%%%u", self->values++);
    g_string_append_printf(self->body, "    %s = ", name);
    return name;
}

// The operands after an op's first, and their types, each with its comma in front.
typedef struct {
    const char *names, *types;
} Operands;

static const Operands NO_MORE = {"", ""};

static Operands and_constant(Function *self, Operands before, const TluTensor *tensor,
                             const char *element) {
    const char *name = start_line(self), *type = tensor_type(self, &tensor->shape, element);
    tlu_append_nested(g_string_append(self->body, "arith.constant dense<"), tensor, "[]");
    g_string_append_printf(self->body, "> : %s\n", type);
    return (Operands){tlu_arena_printf(self->arena, "%s, %s", before.names, name),
                      tlu_arena_printf(self->arena, "%s, %s", before.types, type)};
}

static Value apply(Function *self, const char *op, Value x, Operands more, Value result) {
    result.name = start_line(self);
    g_string_append_printf(self->body, "\"FHELinalg.%s\"(%s%s) : (%s%s) -> %s\n", op, x.name,
                           more.names, type_of(self, x), more.types, type_of(self, result));
    return result;
}

static Value combine(Function *self, const char *op, Value a, Value b) {
    Value result = a;
    tlu_shape_broadcast(&result.shape, &b.shape);
    return apply(self, op, a,
                 (Operands){tlu_arena_printf(self->arena, ", %s", b.name),
                            tlu_arena_printf(self->arena, ", %s", type_of(self, b))},
                 result);
}

static int64_t *integers_of(const TluTensor *tensor) {
    return tensor->data;
}

static TluTensor *new_number(const Function *self, int64_t number) {
    TluTensor *tensor = tlu_tensor_new(self->arena, TLU_INT64, &(TluShape){1, {1}});
    *integers_of(tensor) = number;
    return tensor;
}

// Applies an op with clear numbers, unless they are just `neutral`. Encrypted arithmetic wraps at
// one bit more than its type has, so its constants may too.
static Value with_clear(Function *self, const char *op, Value x, const TluTensor *numbers,
                        int64_t neutral) {
    int spare = 63 - x.bits;
    Value result = x;
    if (numbers->count == 1 && *integers_of(numbers) == neutral)
        return x;
    for (int64_t *it = integers_of(numbers); it < integers_of(numbers) + numbers->count; it++)
        *it = (int64_t)((uint64_t)*it << spare) >> spare;
    tlu_shape_broadcast(&result.shape, &numbers->shape);
    return apply(
        self, op, x,
        and_constant(self, NO_MORE, numbers, tlu_arena_printf(self->arena, "i%d", x.bits + 1)),
        result);
}

static Value add(Function *self, Value x, const TluTensor *numbers) {
    return with_clear(self, "add_eint_int", x, numbers, 0);
}

static Value multiply(Function *self, Value x, const TluTensor *numbers) {
    return with_clear(self, "mul_eint_int", x, numbers, 1);
}

// Drops low bits. "round" is exact, and "reinterpret_precision" is free but approximate.
static Value shift_down(Function *self, const char *op, Value x, int shift) {
    return shift ? apply(self, op, x, NO_MORE, (Value){NULL, x.shape, x.bits - shift, x.is_signed})
                 : x;
}

// Gives the same integer a type of fewer bits.
static Value narrow(Function *self, Value x, int bits) {
    int spare = x.bits - bits;
    return shift_down(self, "reinterpret_precision",
                      multiply(self, x, new_number(self, INT64_C(1) << spare)), spare);
}

// Writes a table for each distinct key, in Concrete's order: a signed index wraps round.
static Value look_up(Function *self, Value index, const Lookup *lookup) {
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(int64_t));
    TluNumbering *rows = tlu_numbering_new(self->arena);
    TluTensor *map = tlu_tensor_new(self->arena, TLU_INT64, &lookup->keys->shape);
    TluRange range = TLU_NO_RANGE;
    int64_t size = INT64_C(1) << index.bits, count = 0;
    for (int64_t i = 0; i < map->count; i++) {
        int64_t key = integers_of(lookup->keys)[i];
        if ((integers_of(map)[i] = tlu_number_of(rows, &key, sizeof key, (uint32_t)count)) < count)
            continue;
        for (int64_t k = 0; k < size; k++) {
            int64_t entry =
                lookup->entry(lookup, key, index.is_signed && k >= size / 2 ? k - size : k);
            range = tlu_range_hull(range, (TluRange){entry, entry});
            g_array_append_val(entries, entry);
        }
        count++;
    }
    Value result = {NULL, index.shape, lookup->bits ? lookup->bits : tlu_range_width(range),
                    range.lo < 0};
    TluTensor tables = {TLU_INT64, count > 1 ? (TluShape){2, {count, size}} : (TluShape){1, {size}},
                        entries->len, .data = entries->data};
    Operands operands = and_constant(self, NO_MORE, &tables, "i64");
    if (count == 1)
        return apply(self, "apply_lookup_table", index, operands, result);
    operands =
        and_constant(self, operands, tlu_tensor_expand(self->arena, map, &index.shape), "index");
    return apply(self, "apply_mapped_lookup_table", index, operands, result);
}

static int64_t excess_entry(const Lookup *lookup, G_GNUC_UNUSED int64_t key, int64_t block) {
    TluRange kept = lookup->gate->blocks;
    return (block - CLAMP(block, kept.lo, kept.hi) + kept.lo) << lookup->gate->coarse_shift;
}

static int64_t place_entry(const Lookup *lookup, int64_t key, int64_t index) {
    return CLAMP(index - lookup->gate->first, 0, (int64_t)(uint32_t)key) * lookup->stride;
}

static int64_t table_entry(const Lookup *lookup, int64_t key, int64_t index) {
    return tlu_loaded_at(lookup->loaded, (uint32_t)(key >> ROW_SHIFT),
                         (uint32_t)(lookup->gate ? place_entry(lookup, key, index) : index));
}

static Value to_unsigned(Function *self, Value x) {
    return x.is_signed
               ? apply(self, "to_unsigned", x, NO_MORE, (Value){NULL, x.shape, x.bits, false})
               : x;
}

static Value saturate(Function *self, Value y, const TluGate *gate) {
    Value block = narrow(self, add(self, y, new_number(self, tlu_gate_coarse_offset(gate))),
                         tlu_gate_width(gate));
    Lookup excess = {excess_entry, gate, .keys = new_number(self, 0), .bits = y.bits};
    return combine(self, "sub_eint", y,
                   look_up(self, shift_down(self, "round", block, gate->coarse_shift), &excess));
}

// Computes y, which is then rounded to the index.
static Value scale(Function *self, Value x, const TluGate *gate, TluGateArrays cells) {
    bool grows = !tlu_shape_fits(&cells.offsets->shape, &x.shape);
    x = multiply(self, x, tlu_tensor_compact(self->arena, cells.factors));
    x = add(self, x, grows ? cells.offsets : tlu_tensor_compact(self->arena, cells.offsets));
    x = gate->is_signed ? x : to_unsigned(self, x);
    return gate->coarse_bits ? saturate(self, x, gate) : x;
}

static Value round_to_index(Function *self, Value y, const TluGate *gate) {
    return shift_down(self, gate->rounding == TLU_APPROXIMATE ? "reinterpret_precision" : "round",
                      narrow(self, y, gate->shift + gate->bits), gate->shift);
}

static int packed_bits(const TluSite *site) {
    return site->inputs[0].rule.bits + site->inputs[1].rule.bits;
}

// Computes one input's part of the index, for a table that has two inputs.
static Value place(Function *self, Value x, uint32_t input) {
    const TluSite *site = self->loaded->site;
    TluGate gate = tlu_gate(site, input);
    TluGateArrays cells = tlu_gate_arrays(self->arena, site, input);
    Lookup placing = {place_entry, &gate, .keys = cells.lasts,
                      input ? 1 : INT64_C(1) << site->inputs[1].rule.bits, packed_bits(site)};
    Value y = scale(self, x, &gate, cells);
    if (tlu_gate_is_placed(&gate, site->inputs[input].rule))
        return look_up(self, round_to_index(self, y, &gate), &placing);
    y = to_unsigned(self, add(self, y, new_number(self, -gate.first)));
    return narrow(self, multiply(self, y, new_number(self, placing.stride)), placing.bits);
}

static Value compute(Function *self, const Value *arguments) {
    const TluSite *site = self->loaded->site;
    TluGate gate = tlu_gate(site, 0);
    TluGateArrays cells = tlu_gate_arrays(self->arena, site, 0);
    Lookup lookup = {table_entry, NULL, self->loaded, cells.lasts, .stride = 1};
    Value index;
    if (site->program.inputs == 1) {
        lookup.gate = &gate;
        index = round_to_index(self, scale(self, arguments[0], &gate, cells), &gate);
    } else {
        index = place(self, arguments[0], 0);
        index = combine(self, "add_eint", index, place(self, arguments[1], 1));
    }
    for (int64_t i = 0, *keys = integers_of(lookup.keys); i < lookup.keys->count; i++)
        keys[i] = (int64_t)self->loaded->rows[i] << ROW_SHIFT | (lookup.gate ? keys[i] : 0);
    return look_up(self, index, &lookup);
}

// An argument is as wide as all that is computed from it without a table.
static Value argument(const TluSite *site, uint32_t k) {
    const TluSiteInput *input = &site->inputs[k];
    TluGate gate = tlu_gate(site, k);
    TluRange bounds = input->rule.clamps ? input->proved : input->domain;
    int bits = MAX(tlu_range_width(bounds), tlu_gate_width(&gate));
    if (site->program.inputs > 1 && !tlu_gate_is_placed(&gate, input->rule))
        bits = MAX(bits, packed_bits(site));
    return (Value){k ? "%y" : "%x", tlu_shape_align(&input->shape, MAX(input->shape.rank, 1)), bits,
                   bounds.lo < 0};
}

static bool add_function(const TluSiteExport *export, G_GNUC_UNUSED GError **error) {
    g_autoptr(GString) body = g_string_new(NULL);
    Function self = {export->arena, body, 0, export->loaded};
    Value arguments[TLU_MAX_INPUTS] = {0};
    g_string_append_printf(export->text, "  // %s\n  func.func @%s(", export->caption,
                           export->name);
    for (uint32_t k = 0; k < self.loaded->site->program.inputs; k++) {
        arguments[k] = argument(self.loaded->site, k);
        g_string_append_printf(export->text, "%s%s: %s", k ? ", " : "", arguments[k].name,
                               type_of(&self, arguments[k]));
    }
    Value result = compute(&self, arguments);
    g_string_append_printf(export->text, ") -> %s {\n%s    return %s : %s\n  }\n",
                           type_of(&self, result), body->str, result.name, type_of(&self, result));
    return true;
}

static bool write_mlir(TluExportRequest *request, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    bool rounds = tlu_export_rounds(request);
    for (guint i = request->first; i < request->end; i++)
        if (!tlu_circuit_check(tlu_plan_site(request->plan, i), rounds, error))
            return false;
    g_string_printf(text, "// %s\nmodule {\n", tlu_export_credit(request));
    return tlu_export_sites((TluSiteExport){request, .text = text}, "site", add_function, error) &&
           tlu_export_text(request, g_string_append(text, "}\n")->str, error);
}

const TluFormat TLU_MLIR_FORMAT = {"mlir", write_mlir, .kind = TLU_OUTPUT_MLIR,
                                   .is_encrypted = true};
