// A lookup computes f(x) = round(2^out * g(x / 2^in)). Here `in` and `out` are scales, and g is a
// group of float nodes, evaluated in float64 throughout.
#include "src/lower/fixed/fixer.h"
#include "src/ops/lower.h"

typedef struct {
    TluFixer *fixer;
    TluBuilder *builder;
    GHashTable *refs;  // the TluRef of each value that has been emitted
    GPtrArray *inputs; // the integer, and then the constants whose elements differ
    GPtrArray *nodes;
} Nonlinear;

static TluRef operand(Nonlinear *self, const TluNode *node, uint32_t input) {
    TluValue *value = node->inputs[input];
    if (value && !value->is_constant)
        return GPOINTER_TO_UINT(g_hash_table_lookup(self->refs, value));
    double number = tlu_constant_number(node->inputs[input]);
    if (!value || !isnan(number))
        return tlu_emit_literal(self->builder, number);
    g_ptr_array_add(self->inputs, value);
    return tlu_emit_input(self->builder, self->inputs->len - 1);
}

static void emit_node(Nonlinear *self, const TluNode *node) {
    g_autofree TluRef *args = g_new0(TluRef, node->input_count);
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        args[i] = operand(self, node, i);
    TluRef result = tlu_type_is_float(node->outputs[0]->type)
                        ? node->op->lower(&(TluLowering){self->builder, node, args, true})
                        : tlu_lower(self->builder, node, args);
    g_hash_table_insert(self->refs, node->outputs[0], GUINT_TO_POINTER(result));
    g_ptr_array_add(self->nodes, (TluNode *)node);
}

// Emits the nodes that lead to `result`, each after its operands.
static TluRef emit_ancestors(Nonlinear *self, TluValue *result) {
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, result);
    while (pending->len) {
        guint waiting = pending->len;
        const TluValue *value = pending->pdata[waiting - 1];
        const TluNode *node = g_hash_table_contains(self->refs, value)
                                  ? NULL
                                  : self->fixer->groups[value->id].producer;
        for (uint32_t i = node ? tlu_node_data_inputs(node) : 0; i-- > 0;)
            if (node->inputs[i] && !node->inputs[i]->is_constant &&
                !g_hash_table_contains(self->refs, node->inputs[i]))
                g_ptr_array_add(pending, node->inputs[i]);
        if (pending->len == waiting && node)
            emit_node(self, node);
        if (pending->len == waiting)
            g_ptr_array_set_size(pending, (gint)waiting - 1);
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(self->refs, result));
}

// What a lookup is to compute: `value` from `start`, or the reciprocal of that.
typedef struct {
    TluValue *start, *value;
    bool inverts;
} Request;

// Softmax's exponential and a norm's reciprocal round to 0 beyond some input. Clamping the input
// there changes nothing, and keeps the table small. A norm that rounds to 0 is raised to 1.
static TluHeld trimmed(TluFixer *self, Request request, TluHeld x, int out) {
    TluTrait from = self->facts[request.start->id].trait, to = self->facts[request.value->id].trait;
    if (from == TLU_TRAIT_BELOW_GREATEST && to == TLU_TRAIT_EXPONENTIAL &&
        self->groups[request.value->id].producer->inputs[0] == request.start && !request.inverts)
        return tlu_fixer_clamp(self, x, -ldexp((out + 1) * G_LN2, x.scale) - 1, INFINITY);
    if (to != (request.inverts ? TLU_TRAIT_NORM : TLU_TRAIT_INVERSE_NORM) ||
        from < TLU_TRAIT_SQUARED_NORM)
        return x;
    return tlu_fixer_clamp(
        self, x, 1, from == TLU_TRAIT_SQUARED_NORM ? ldexp(4, 2 * out + x.scale) + 1 : INFINITY);
}

TluRef tlu_emit_fixed(TluBuilder *builder, TluRef y, int scale) {
    y = tlu_emit_away(builder, tlu_emit_with(builder, TLU_MUL, y, ldexp(1, scale)));
    y = tlu_emit_with(builder, TLU_AT_LEAST, y, -TLU_MAX_INTEGER);
    return tlu_emit_with(builder, TLU_AT_MOST, y, TLU_MAX_INTEGER);
}

// A lookup keeps the scale of its input, unless that is 0 and would leave the result no fraction.
static TluHeld append_nonlinear(TluFixer *fixer, Request request) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autoptr(GHashTable) refs = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    Nonlinear self = {fixer, builder, refs, inputs, tlu_arena_pointers(fixer->graph->arena)};
    bool is_real = !tlu_type_is_integer(request.value->type);
    TluHeld x = tlu_fixer_held(fixer, request.start),
            y = {request.value, !is_real  ? 0
                                : x.scale ? x.scale
                                          : fixer->options->scale};
    g_ptr_array_add(inputs, trimmed(fixer, request, x, y.scale).integer);
    TluRef result = tlu_emit_with(builder, TLU_MUL, tlu_emit_input(builder, 0), ldexp(1, -x.scale));
    g_hash_table_insert(refs, request.start, GUINT_TO_POINTER(result));
    result = emit_ancestors(&self, request.value);
    if (request.inverts) {
        result = tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 1), result);
        g_ptr_array_add(self.nodes, (TluNode *)fixer->node);
    }
    if (is_real) {
        result = tlu_emit_fixed(builder, result, y.scale);
        y = tlu_fixer_integer(fixer, request.value, y.scale);
    }
    TluNode *node = tlu_fixer_program(fixer, &TLU_LOOK_UP, (TluValue **)inputs->pdata, inputs->len,
                                      builder, result, y.integer);
    node->fused = self.nodes;
    return y;
}

void tlu_fixer_nonlinear(TluFixer *self) {
    Request request = {self->groups[self->output->id].start, self->output, false};
    TluHeld y = append_nonlinear(self, request);
    if (y.integer != self->output)
        tlu_fixer_finish(self, y, 1);
}

TluHeld tlu_fixer_inverse(TluFixer *self, TluValue *value) {
    const TluGroup *group = &self->groups[value->id];
    TluHeld *known = &self->inverses[value->id];
    if (!known->integer) {
        *known = append_nonlinear(self, (Request){group->root, value, true});
        known->integer->name = tlu_arena_printf(self->graph->arena, "%s/inverse", value->name);
    }
    return *known;
}
