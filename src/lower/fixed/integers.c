#include "src/lower/fixed/composites.h"
#include "src/lower/fixed/ezkl.h"
#include "src/lower/fixed/fixer.h"
#include "src/ops/fold.h"

// How far past its true bound ezkl's rounding of an inverse can take a quotient.
#define EZKL_SLACK 3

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
    TluNode *node = tlu_graph_add_node(self->graph, count, 1, 0);
    for (uint32_t i = 0; i < count; i++)
        node->inputs[i] = inputs[i];
    node->name = op == &TLU_ENTER ? output->name : self->node->name;
    node->op_type = op->name;
    node->domain = "";
    node->op = op;
    node->program = tlu_arena_copy(arena, &program, 1, sizeof program);
    node->outputs[0] = output;
    output->producer = node;
    return node;
}

// Appends op(x, number), and for a rebase rounds that.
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
    double factor, raise; // before and after rounding
    bool inverts;
} Quantizing;

static void read_block(TluFixer *self, const TluValue *constant, Quantizing how, int64_t first,
                       int64_t count, double *block) {
    tlu_tensor_read(constant->tensor, first, 1, count, block);
    for (int64_t i = 0; i < count; i++) {
        double x = how.inverts ? 1 / block[i] : block[i];
        bool is_mask = x <= TLU_MASK_FROM && !how.inverts && !self->is_ezkl &&
                       !tlu_node_is(self->node, TLU_OP_LINEAR);
        self->graph->lowered_mask = is_mask ? constant->name : self->graph->lowered_mask;
        block[i] = round((is_mask ? TLU_MASK_AS : x) * how.factor) * how.raise + 0.0;
        if (!tlu_is_defined(block[i])) {
            tlu_fixer_refuse(self, "'%s' holds %g, which has no integer at its scale",
                             constant->name, x);
            block[i] = 0;
        }
    }
}

// Reads it twice, so that large weights take the narrowest type and no more.
static TluValue *quantize(TluFixer *self, TluValue *constant, Quantizing how) {
    const TluTensor *floats = self->error ? NULL : tlu_fold(self->graph, constant, &self->error);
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
    TluValue *value = tlu_graph_inner_value(self->graph, constant->name);
    value->type = integers->type;
    value->shape = integers->shape;
    value->is_constant = true;
    value->tensor = integers;
    return value;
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

// An input of the model, or the result of a node that has no fixed form.
static void enter(TluFixer *self, TluValue *value) {
    int scale = self->settings->fixed.scale;
    TluHeld x = apply(self, &TLU_ENTER, (TluHeld){value, 0}, TLU_MUL, ldexp(1, scale), scale);
    record(self, value, (TluFixed){x, x, x, 0});
}

TluHeld tlu_fixer_held(TluFixer *self, TluValue *value) {
    int scale = self->settings->fixed.param_scale;
    if (value->is_one_hot || (tlu_type_is_integer(value->type) && !value->is_constant))
        return (TluHeld){value, 0};
    if (tlu_type_is_integer(value->type))
        return !self->error && tlu_fold(self->graph, value, &self->error)
                   ? (TluHeld){value, 0}
                   : tlu_fixer_number(self, 0, 0);
    if (!value->is_constant && !value->fixed)
        enter(self, value);
    if (!value->is_constant)
        return value->fixed->last;
    TluValue **known = &self->quantized[value->id];
    TluValue *integer = *known ? *known : tlu_fixer_constant(self, value, scale, false).integer;
    *known = self->error ? NULL : integer;
    return (TluHeld){integer, scale};
}

int tlu_fixer_scale(TluFixer *self, TluValue *value) {
    return value->is_constant && !tlu_type_is_integer(value->type)
               ? self->settings->fixed.param_scale
               : tlu_fixer_held(self, value).scale;
}

TluValue *tlu_fixer_raised(TluFixer *self, TluValue *value, int scale) {
    int own = tlu_fixer_scale(self, value);
    if (own == scale)
        return tlu_fixer_held(self, value).integer;
    if (!value->is_constant)
        return apply(self, &TLU_COMPUTE, tlu_fixer_held(self, value), TLU_MUL,
                     ldexp(1, scale - own), scale)
            .integer;
    own = self->groups[value->id].uses == 1 ? scale : own;
    return quantize(self, value, (Quantizing){ldexp(1, own), ldexp(1, scale - own), false});
}

TluHeld tlu_fixer_clamp(TluFixer *self, TluHeld x, double lo, double hi) {
    x = lo > -TLU_MAX_INTEGER ? apply(self, &TLU_COMPUTE, x, TLU_MAX, floor(lo), x.scale) : x;
    return hi < TLU_MAX_INTEGER ? apply(self, &TLU_COMPUTE, x, TLU_MIN, ceil(hi), x.scale) : x;
}

// A fact is kept by a clamp in the program itself, so no domain rests on reasoning about rounding.
static TluHeld bounded(TluFixer *self, const TluValue *value, TluHeld x) {
    const TluFact *fact = &self->facts[value->id];
    double unit = ldexp(self->is_ezkl && fact->is_quotient ? EZKL_SLACK : 1, x.scale);
    return tlu_fixer_clamp(self, x, fact->lo * unit, fact->hi * unit);
}

void tlu_fixer_keep(TluFixer *self, TluValue *value, TluHeld x) {
    TluHeld wide = bounded(self, value, x);
    record(self, value, (TluFixed){x, wide, wide, 0});
}

void tlu_fixer_finish(TluFixer *self, TluValue *value, TluHeld x, int64_t divisor) {
    int scale =
        self->is_ezkl && tlu_ezkl_keeps_scale(self->node) ? x.scale : MIN(x.scale, self->target);
    double whole = ldexp((double)divisor, x.scale - scale);
    if (!tlu_is_defined(whole))
        tlu_fixer_refuse(self, "it would be divided by more than 2^53; use a lower scale");
    if (whole == 1 || self->error) {
        tlu_fixer_keep(self, value, x);
        return;
    }
    const char *name = value->name;
    TluHeld wide = divisor == 1 ? bounded(self, value, x) : x;
    TluHeld last = apply(self, &TLU_RESCALE, wide, TLU_DIV, whole, scale);
    bool is_name_taken = x.integer->holder == value && x.integer->producer->op == &TLU_LOOK_UP;
    last.integer->name =
        is_name_taken ? tlu_arena_printf(self->graph->arena, "%s/rebased", name) : name;
    last.integer->holder = value;
    record(self, value, (TluFixed){x, wide, last, (int64_t)whole});
}
