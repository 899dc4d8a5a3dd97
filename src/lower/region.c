#include "src/lower/region.h"

#include <math.h>

#include "src/ops/lower.h"

#define CLEAN UINT32_MAX

// Once an integer inside a site is undefined, so is all that depends on it. NaN carries that
// through most ops, but not through a comparison, say. So each value also has a poison, which does.
typedef struct {
    TluRef value;
    TluRef poison;    // NaN where an integer behind the value is undefined; CLEAN if there is none
    bool is_carried;  // the value is NaN wherever its poison is
    unsigned anchors; // a bit for each that it depends on
} Lowered;

typedef struct {
    TluValue *value;
    uint32_t next_input;
} Frame;

typedef struct {
    const TluPartition *partition;
    TluRegion *region;
    TluArena *scratch;
    TluBuilder *builder;
    GHashTable *lowered;
    GPtrArray *fields;
    uint32_t anchor_count;
} Lowering;

TluRef tlu_emit_field(TluBuilder *builder, GPtrArray *fields, const TluField *field) {
    const double *values = tlu_field_values(field);
    if (field->count == 1)
        return tlu_emit_literal(builder, values[0]);
    bool is_narrow = true;
    for (int64_t i = 0; i < field->count; i++)
        is_narrow &= tlu_round(values[i], TLU_F32) == values[i];
    g_ptr_array_add(fields, (TluField *)field);
    return tlu_emit_param(builder, fields->len - 1, is_narrow ? TLU_F32 : TLU_F64);
}

// Whether `to` is sure to be NaN if `from` is. It looks only a little way, so it may wrongly say
// no.
static bool carries_nan(const TluBuilder *builder, TluRef from, TluRef to) {
    enum { HORIZON = 64 };
    if (to < from || to - from >= HORIZON)
        return false;
    bool is_nan[HORIZON] = {true};
    for (TluRef at = from + 1; at <= to; at++) {
        const TluInstruction *it = tlu_builder_at(builder, at);
        bool in[3] = {false};
        for (int k = 0; k < tlu_primitive_arity(it->op); k++)
            in[k] = it->operands[k] >= from && is_nan[it->operands[k] - from];
        bool absorbs = (it->op >= TLU_LESS && it->op <= TLU_EQUAL) || it->op == TLU_POW;
        is_nan[at - from] =
            it->op == TLU_SELECT ? in[0] || (in[1] && in[2]) : !absorbs && (in[0] || in[1]);
    }
    return is_nan[to - from];
}

static TluRef either(TluBuilder *builder, TluRef a, TluRef b) {
    return a == CLEAN || a == b ? b : b == CLEAN ? a : tlu_emit2(builder, TLU_GUARD, a, b);
}

static TluRef or_zero(TluBuilder *builder, TluRef poison) {
    return poison == CLEAN ? tlu_emit_literal(builder, 0) : poison;
}

static void track_poison(TluBuilder *builder, const TluNode *node, const Lowered *in,
                         Lowered *out) {
    out->poison = CLEAN;
    out->is_carried = true;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (in[i].poison != CLEAN) {
            out->is_carried &= in[i].is_carried && carries_nan(builder, in[i].value, out->value);
            out->poison = either(builder, out->poison, in[i].poison);
        }
    if (node->op->role == TLU_ROLE_WHERE && out->poison != CLEAN) {
        TluRef otherwise = or_zero(builder, in[2].poison);
        TluRef chosen =
            tlu_emit_select(builder, in[0].value, or_zero(builder, in[1].poison), otherwise);
        out->poison = either(builder, chosen, in[0].poison);
    }
}

// A positional constant is an anchor to the nodes that have adopted it.
static bool varies(const Lowering *lowering, const TluNode *node, const TluValue *input) {
    return input && (!input->is_constant ||
                     (lowering->partition->facts[input->id].is_anchor &&
                      lowering->partition->facts[node->outputs[0]->id].joins_constant));
}

static Lowered operand(Lowering *lowering, const TluNode *node, uint32_t input) {
    const TluValue *value = node->inputs[input];
    if (varies(lowering, node, value))
        return *(Lowered *)g_hash_table_lookup(lowering->lowered, value);
    Lowered constant = {.poison = CLEAN};
    TluArena *arena = lowering->partition->emitter.arena;
    if (value && value->tensor->count == 1)
        constant.value = tlu_emit_literal(lowering->builder, tlu_tensor_get(value->tensor, 0));
    else if (value)
        constant.value =
            tlu_emit_field(lowering->builder, lowering->fields,
                           tlu_field_from_tensor(arena, tlu_lower_constant(arena, node, input)));
    return constant;
}

static Lowered lower_node(Lowering *lowering, const TluNode *node, bool is_last) {
    uint32_t count = tlu_node_data_inputs(node);
    Lowered *in = tlu_new(lowering->scratch, Lowered, count), out = {0};
    TluRef *args = tlu_new(lowering->scratch, TluRef, count);
    for (uint32_t i = 0; i < count; i++) {
        in[i] = operand(lowering, node, i);
        args[i] = in[i].value;
        out.anchors |= in[i].anchors;
    }
    double least = lowering->partition->facts[node->outputs[0]->id].least_divisor;
    if (least > 0)
        args[1] = tlu_emit_with(lowering->builder, TLU_MAX, args[1], least);
    if (!lowering->region->join && (out.anchors & (out.anchors - 1)))
        lowering->region->join = node;
    g_ptr_array_add(lowering->region->nodes, (TluNode *)node);
    out.value = tlu_lower(lowering->builder, node, args);
    track_poison(lowering->builder, node, in, &out);
    if (!is_last && !tlu_is_integer_result(node->outputs[0]))
        return out;

    if (out.poison == CLEAN && !is_last)
        g_ptr_array_add(lowering->region->first_integers, node->outputs[0]);
    if (out.poison != CLEAN && !out.is_carried)
        out.value =
            tlu_emit_round(lowering->builder, either(lowering->builder, out.value, out.poison),
                           tlu_type_precision(node->outputs[0]->type));
    return (Lowered){out.value, out.value, true, out.anchors};
}

static Lowered lower_anchor(Lowering *lowering, TluValue *value) {
    uint32_t number = lowering->anchor_count++;
    if (number < TLU_MAX_INPUTS)
        lowering->region->anchors[number] = value;
    return (Lowered){tlu_emit_input(lowering->builder, number), CLEAN, false,
                     1U << MIN(number, 31)};
}

// Depth first and left to right, which numbers the anchors in the order of their join's operands.
static TluRef lower_all(Lowering *lowering, TluValue *result) {
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(Frame));
    Lowered done = {0};
    g_array_append_vals(stack, &(Frame){result, 0}, 1);
    while (stack->len) {
        Frame *top = &g_array_index(stack, Frame, stack->len - 1);
        const TluNode *node = top->value->producer;
        bool is_anchor = lowering->partition->facts[top->value->id].is_anchor;
        if (!is_anchor && top->next_input < tlu_node_data_inputs(node)) {
            TluValue *input = node->inputs[top->next_input++];
            if (varies(lowering, node, input) && !g_hash_table_contains(lowering->lowered, input))
                g_array_append_vals(stack, &(Frame){input, 0}, 1);
            continue;
        }
        done = is_anchor ? lower_anchor(lowering, top->value)
                         : lower_node(lowering, node, top->value == result);
        g_hash_table_insert(lowering->lowered, top->value,
                            tlu_arena_copy(lowering->scratch, &done, 1, sizeof done));
        g_array_set_size(stack, stack->len - 1);
    }
    return done.value;
}

static GPtrArray *new_list(TluArena *arena) {
    return tlu_arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

bool tlu_region_lower(const TluPartition *partition, TluValue *result, TluRegion *region,
                      GError **error) {
    TluArena *arena = partition->emitter.arena;
    g_autoptr(TluArena) scratch = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autoptr(GHashTable) lowered = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    *region = (TluRegion){.nodes = new_list(arena), .first_integers = new_list(arena)};
    Lowering lowering = {partition, region, scratch, builder, lowered, fields, 0};
    TluRef value = lower_all(&lowering, result);
    if (lowering.anchor_count > TLU_MAX_INPUTS)
        return tlu_unsupported(error,
                               "%u sources meet before '%s', and a table takes at most two; "
                               "quantize after each join",
                               lowering.anchor_count, result->name);
    region->program = tlu_builder_finish(builder, arena, value, lowering.anchor_count, fields->len);
    region->fields = tlu_arena_copy(arena, fields->pdata, fields->len, sizeof(TluField *));
    return true;
}
