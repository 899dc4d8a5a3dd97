#include "src/graph/packed.h"
#include "src/lower/fixed/composites.h"
#include "src/lower/fixed/fixer.h"
#include "src/ops/fold.h"

enum { BLOCK = 1024 };

TluHeld tlu_fixer_integer(TluFixer *self, const TluValue *value, int scale) {
    TluValue *integer = tlu_graph_inner_value(self->graph, value->name);
    integer->type = TLU_INT64;
    integer->shape = value->shape;
    integer->holder = value->holder ? value->holder : value;
    integer->held_scale = tlu_field_scalar(self->graph->arena, ldexp(1, -scale));
    integer->held_offset = tlu_field_scalar(self->graph->arena, 0);
    return (TluHeld){integer, scale};
}

TluNode *tlu_fixer_program(TluFixer *self, const TluOp *op, TluValue *const *inputs, uint32_t count,
                           const TluBuilder *builder, TluRef result, TluValue *output) {
    TluArena *arena = self->graph->arena;
    TluProgram program = tlu_builder_finish(builder, arena, result, count, 0);
    const char *name = op == &TLU_ENTER ? output->name : self->node->name;
    TluNode *node = tlu_node_append(self->graph, op, name, inputs, count, output);
    node->program = tlu_arena_copy(arena, &program, 1, sizeof program);
    return node;
}

// Appends a node that computes primitive(x, number). Unless the op is Compute, it rounds the
// result.
static TluHeld apply(TluFixer *self, const TluOp *op, TluHeld x, TluPrimitive primitive,
                     double number, int scale) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef y = tlu_emit_with(builder, primitive, tlu_emit_input(builder, 0), number);
    TluHeld result = tlu_fixer_integer(self, x.integer, scale);
    tlu_fixer_program(self, op, &x.integer, 1, builder,
                      op == &TLU_COMPUTE ? y : tlu_emit_away(builder, y), result.integer);
    return result;
}

typedef struct {
    double factor, raise; // multipliers that are applied before and after rounding
    bool inverts;
} Quantizing;

static void read_block(TluFixer *self, const TluValue *constant, Quantizing how, int64_t first,
                       int64_t count, double *block) {
    tlu_tensor_read(constant->tensor, first, 1, count, block);
    for (int64_t i = 0; i < count; i++) {
        double x = how.inverts ? 1 / block[i] : block[i];
        bool is_mask =
            x <= TLU_MASK_FROM && !how.inverts && !tlu_node_is(self->node, TLU_OP_LINEAR);
        self->graph->lowered_mask = is_mask ? constant->name : self->graph->lowered_mask;
        block[i] = round((is_mask ? TLU_MASK_AS : x) * how.factor) * how.raise + 0.0;
        if (!tlu_is_defined(block[i])) {
            tlu_fixer_refuse(self, "'%s' holds %g, which has no integer at its scale",
                             constant->name, x);
            block[i] = 0;
        }
    }
}

// Reads the constant twice: first to find the narrowest type that holds it, and then to store it.
static TluValue *quantize(TluFixer *self, TluValue *constant, Quantizing how) {
    const TluTensor *floats = self->error ? NULL : tlu_fold(self->graph, constant, &self->error);
    const TluTensor *view = floats && !how.inverts && how.raise == 1
                                ? tlu_packed_rounded(self->graph->arena, floats, how.factor)
                                : NULL;
    if (view)
        return tlu_graph_constant(self->graph, constant->name, view);
    double block[BLOCK];
    TluRange range = {0, 0};
    for (int64_t first = 0; floats && first < floats->count; first += BLOCK) {
        int64_t count = MIN(BLOCK, floats->count - first);
        read_block(self, constant, how, first, count, block);
        for (int64_t i = 0; i < count; i++)
            range = (TluRange){MIN(range.lo, (int64_t)block[i]), MAX(range.hi, (int64_t)block[i])};
    }
    TluTensor *integers = tlu_tensor_new(self->graph->arena, tlu_table_type(range),
                                         floats ? &floats->shape : &TLU_SCALAR_SHAPE);
    for (int64_t first = 0; floats && first < integers->count; first += BLOCK) {
        int64_t count = MIN(BLOCK, integers->count - first);
        read_block(self, constant, how, first, count, block);
        tlu_tensor_write(integers, first, count, block);
    }
    return tlu_graph_constant(self->graph, constant->name, integers);
}

TluValue *tlu_fixer_rounded(TluFixer *self, TluValue *constant, int grid, int scale) {
    return quantize(self, constant, (Quantizing){ldexp(1, grid), ldexp(1, scale - grid), false});
}

TluHeld tlu_fixer_constant(TluFixer *self, TluValue *constant, int scale, bool inverts) {
    return (TluHeld){quantize(self, constant, (Quantizing){ldexp(1, scale), 1, inverts}), scale};
}

TluHeld tlu_fixer_number(TluFixer *self, double number, int scale) {
    TluValue constant = {self->node->name, .type = TLU_FLOAT64,
                         .tensor = tlu_field_scalar(self->graph->arena, number)};
    return tlu_fixer_constant(self, &constant, scale, false);
}

static void record(TluFixer *self, TluValue *value, TluFixed fixed) {
    value->fixed = tlu_arena_copy(self->graph->arena, &fixed, 1, sizeof fixed);
}

TluHeld tlu_fixer_enter(TluFixer *self, TluValue *value, int scale) {
    return apply(self, &TLU_ENTER, (TluHeld){value, 0}, TLU_MUL, ldexp(1, scale), scale);
}

void tlu_fixer_leave(TluGraph *graph, const char *name, TluHeld x, TluValue *value) {
    TluValue *scale =
        tlu_graph_constant(graph, value->name, tlu_field_scalar(graph->arena, ldexp(1, -x.scale)));
    tlu_node_append(graph, &TLU_FROM_INTEGER, name, (TluValue *[]){x.integer, scale}, 2, value);
    value->layout = NULL;
}

TluHeld tlu_fixer_held(TluFixer *self, TluValue *value) {
    int scale = self->options->param_scale;
    if (value->is_one_hot || (tlu_type_is_integer(value->type) && !value->is_constant))
        return (TluHeld){value, 0};
    if (tlu_type_is_integer(value->type))
        return !self->error && tlu_fold(self->graph, value, &self->error)
                   ? (TluHeld){value, 0}
                   : tlu_fixer_number(self, 0, 0);
    // An input of the model, or the result of a node that stays in floating point, is quantized.
    if (!value->is_constant && !value->fixed) {
        TluHeld x = tlu_fixer_enter(self, value, self->options->scale);
        record(self, value, (TluFixed){x, x, x, 0});
    }
    if (!value->is_constant)
        return value->fixed->last;
    TluValue **known = &self->quantized[value->id];
    TluValue *integer = *known ? *known : tlu_fixer_constant(self, value, scale, false).integer;
    *known = self->error ? NULL : integer;
    return (TluHeld){integer, scale};
}

int tlu_fixer_scale(TluFixer *self, TluValue *value) {
    return value->is_constant && !tlu_type_is_integer(value->type)
               ? self->options->param_scale
               : tlu_fixer_held(self, value).scale;
}

int tlu_fixer_largest_scale(TluFixer *self) {
    int scale = 0;
    for (uint32_t i = 0; i < tlu_node_data_inputs(self->node); i++)
        if (self->node->inputs[i])
            scale = MAX(scale, tlu_fixer_scale(self, self->node->inputs[i]));
    return scale;
}

TluValue *tlu_fixer_raised(TluFixer *self, TluValue *value, int scale) {
    int own = tlu_fixer_scale(self, value);
    if (own == scale)
        return tlu_fixer_held(self, value).integer;
    if (!value->is_constant)
        return apply(self, &TLU_COMPUTE, tlu_fixer_held(self, value), TLU_MUL,
                     ldexp(1, scale - own), scale)
            .integer;
    return tlu_fixer_rounded(self, value, self->groups[value->id].uses == 1 ? scale : own, scale);
}

TluHeld tlu_fixer_clamp(TluFixer *self, TluHeld x, double lo, double hi) {
    x = lo > -TLU_MAX_INTEGER ? apply(self, &TLU_COMPUTE, x, TLU_MAX, floor(lo), x.scale) : x;
    return hi < TLU_MAX_INTEGER ? apply(self, &TLU_COMPUTE, x, TLU_MIN, ceil(hi), x.scale) : x;
}

// The program itself clamps the output to the bounds of its fact, so that no domain rests on an
// argument about rounding.
static TluHeld bounded(TluFixer *self, TluHeld x) {
    const TluFact *fact = &self->facts[self->output->id];
    return tlu_fixer_clamp(self, x, ldexp(fact->lo, x.scale), ldexp(fact->hi, x.scale));
}

void tlu_fixer_give(TluFixer *self, TluFixed fixed) {
    record(self, self->output, fixed);
}

void tlu_fixer_keep(TluFixer *self, TluHeld x) {
    TluHeld wide = bounded(self, x);
    tlu_fixer_give(self, (TluFixed){x, wide, wide, 0});
}

TluFixed tlu_fixer_rebased(TluFixer *self, TluHeld x, int64_t divisor) {
    int scale = MIN(x.scale, self->options->target);
    double total = ldexp((double)divisor, x.scale - scale);
    if (!tlu_is_defined(total))
        tlu_fixer_refuse(self, "it would be divided by more than 2^53; use a lower scale");
    if (total == 1 || self->error)
        return (TluFixed){x, x, x, 0};
    TluHeld last = apply(self, &TLU_RESCALE, x, TLU_DIV, total, scale);
    last.integer->name = self->output->name;
    last.integer->holder = self->output;
    return (TluFixed){x, x, last, (int64_t)total};
}

void tlu_fixer_finish(TluFixer *self, TluHeld x, int64_t divisor) {
    TluValue *value = self->output;
    TluFixed fixed = tlu_fixer_rebased(self, divisor == 1 ? bounded(self, x) : x, divisor);
    if (fixed.divisor && x.integer->holder == value && x.integer->producer->op == &TLU_LOOK_UP)
        fixed.last.integer->name = tlu_arena_printf(self->graph->arena, "%s/rebased", value->name);
    fixed.first = x;
    tlu_fixer_give(self, fixed);
}

TluHeld tlu_fixer_unrebased(TluFixer *self, TluValue *value, int64_t *divisor) {
    TluHeld last = tlu_fixer_held(self, value);
    const TluFixed *fixed = value->fixed;
    if (!fixed || !fixed->divisor || self->groups[value->id].uses > 1 ||
        !tlu_is_defined((double)fixed->divisor * (double)*divisor))
        return last;
    *divisor *= fixed->divisor >> (fixed->wide.scale - last.scale);
    return fixed->wide;
}

TluHeld tlu_fixer_copy(TluFixer *self, TluValue *const *inputs, uint32_t count, int scale) {
    const TluNode *like = self->node;
    TluNode *node = tlu_graph_add_node(self->graph, like->input_count, like->output_count, 0),
            fresh = *node;
    *node = *like;
    node->id = fresh.id;
    node->inputs = fresh.inputs;
    node->outputs = fresh.outputs;
    for (uint32_t i = 0; i < like->input_count; i++)
        node->inputs[i] = i < count ? inputs[i] : like->inputs[i];
    TluHeld y = tlu_fixer_integer(self, self->output, scale);
    y.integer->producer = node;
    node->outputs[0] = y.integer;
    return y;
}

void tlu_fixer_move(TluFixer *self, TluHeld x, void (*give)(TluFixer *self, TluHeld y)) {
    TluHeld first = tlu_fixer_copy(self, &x.integer, 1, x.scale);
    TluNode *node = first.integer->producer;
    for (uint32_t i = 0; i < node->output_count; i++) {
        TluValue *output = self->output = self->node->outputs[i];
        if (!output || !output->layout)
            continue;
        TluLayout *layout = tlu_arena_copy(self->graph->arena, output->layout, 1, sizeof *layout);
        layout->fill =
            layout->fills
                ? tlu_tensor_get(tlu_fixer_number(self, layout->fill, x.scale).integer->tensor, 0)
                : 0;
        TluHeld y = i ? tlu_fixer_integer(self, output, x.scale) : first;
        y.integer->producer = node;
        y.integer->layout = layout;
        node->outputs[i] = y.integer;
        give(self, y);
    }
}

TluHeld tlu_fixer_sum(TluFixer *self, TluHeld x) {
    TluHeld sum = tlu_fixer_copy(self, &x.integer, 1, x.scale);
    sum.integer->producer->op = tlu_op_find("", "ReduceSum"); // op_type still gives the footprint
    return sum;
}
