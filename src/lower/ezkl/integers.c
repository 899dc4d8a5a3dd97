#include "src/lower/ezkl/integers.h"

#include "src/lower/ezkl/constants.h"

enum { MAX_OPERANDS = 3 };

TluHeld tlu_ezkl_label(const TluEzkl *self, TluHeld x, const char *op) {
    TluLabel label = {op, .scale = x.scale};
    x.integer->label = tlu_arena_copy(self->fixer->graph->arena, &label, 1, sizeof label);
    return x;
}

TluHeld tlu_ezkl_held(TluEzkl *self, TluValue *value) {
    TluHeld x = tlu_fixer_held(self->fixer, value);
    const TluNode *producer = x.integer->producer;
    return producer && producer->op == &TLU_ENTER ? tlu_ezkl_label(self, x, TLU_LABEL_INPUT) : x;
}

TluHeld tlu_ezkl_rebased(TluEzkl *self, TluValue *value) {
    TluFixer *fixer = self->fixer;
    TluHeld x = tlu_ezkl_held(self, value), *known = &self->facts[value->id].rebased;
    if (x.scale <= fixer->options->target || value->is_constant)
        return x;
    tlu_ezkl_doubt(
        self,
        "its input lies above the scale that ezkl rebases to, and where ezkl then rounds it depends on how it rearranges the graph");
    if (!known->integer && !fixer->error) {
        *known = tlu_ezkl_label(self, tlu_fixer_rebased(fixer, x, 1).last, TLU_LABEL_REBASE);
        known->integer->name = tlu_arena_printf(fixer->graph->arena, "%s/lowered", value->name);
        known->integer->holder = value;
    }
    return known->integer ? *known : x;
}

// tract adds the missing axes with a layout op of its own.
TluHeld tlu_ezkl_operand(TluEzkl *self, TluValue *value, int rank) {
    return value->shape.rank < rank ? tlu_ezkl_rebased(self, value) : tlu_ezkl_held(self, value);
}

TluHeld tlu_ezkl_number(const TluEzkl *self, double integer, int scale) {
    TluGraph *graph = self->fixer->graph;
    TluTensor *tensor = tlu_tensor_new(graph->arena, TLU_INT64, &TLU_SCALAR_SHAPE);
    if (tlu_is_defined(integer))
        tlu_tensor_write(tensor, 0, 1, &integer);
    else
        tlu_fixer_refuse(self->fixer, "it needs a constant past 2^53; use a lower scale");
    return (TluHeld){tlu_graph_constant(graph, self->fixer->node->name, tensor), scale};
}

TluHeld tlu_ezkl_program(const TluEzkl *self, const TluOp *kind, const TluBuilder *builder,
                         TluRef result, const TluHeld *operands, uint32_t count, int scale) {
    TluValue *inputs[MAX_OPERANDS];
    TluHeld y = tlu_fixer_integer(self->fixer, self->fixer->output, scale);
    y.integer->shape = TLU_SCALAR_SHAPE; // a part of a node can be smaller than its output
    for (uint32_t k = 0; k < count; k++) {
        inputs[k] = operands[k].integer;
        tlu_shape_broadcast(&y.integer->shape, &inputs[k]->shape);
    }
    tlu_fixer_program(self->fixer, kind, inputs, count, builder, result, y.integer);
    return y;
}

// An operand that is given twice is one input of the program, so that a square is seen to be one.
TluHeld tlu_ezkl_apply(const TluEzkl *self, const char *op, const TluHeld *operands, uint32_t count,
                       int scale) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluValue *output = self->fixer->output;
    TluNode node = {.input_count = count, .outputs = &output, .op = tlu_op_find("", op)};
    TluRef args[MAX_OPERANDS];
    for (uint32_t k = 0; k < count; k++)
        args[k] = tlu_emit_input(builder, operands[k].integer == operands->integer ? 0 : k);
    TluRef result = node.op->lower(&(TluLowering){builder, &node, args, true});
    return tlu_ezkl_label(
        self, tlu_ezkl_program(self, &TLU_COMPUTE, builder, result, operands, count, scale), op);
}

// Holds the same real value at another scale, or the same integer.
static TluHeld restate(const TluEzkl *self, TluHeld x, const char *op, double factor, int scale) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef result = tlu_emit_with(builder, TLU_MUL, tlu_emit_input(builder, 0), factor);
    TluHeld y = tlu_ezkl_program(self, &TLU_COMPUTE, builder, result, &x, 1, scale);
    y.integer->name = x.integer->name;
    return tlu_ezkl_label(self, y, op);
}

static bool have_same_elements(const TluTensor *a, const TluTensor *b) {
    for (int64_t i = 0; i < MIN(a->count, b->count); i++)
        if (tlu_tensor_get(a, i) != tlu_tensor_get(b, i))
            return false;
    return true;
}

// ezkl rounds a constant afresh at a higher scale if nothing else reads it, and else shifts it.
static TluValue *raised_constant(TluEzkl *self, TluValue *constant, int own, int scale) {
    TluFixer *fixer = self->fixer;
    TluValue *fine = tlu_fixer_rounded(fixer, constant, scale, scale);
    if (self->repairs || !tlu_type_is_float(constant->type))
        return fine;
    bool is_sole = tlu_ezkl_uses(fixer->graph, self->constants, constant)->uses == 1 &&
                   !self->facts[fixer->output->id].is_sliced;
    if (!is_sole &&
        !have_same_elements(fine->tensor, tlu_fixer_rounded(fixer, constant, own, scale)->tensor))
        tlu_ezkl_doubt(
            self, "how ezkl rounds its constant depends on how many nodes it finds to share that");
    return fine;
}

int tlu_ezkl_align(TluEzkl *self, TluValue *const *values, uint32_t count, TluHeld *integers) {
    int scale = 0;
    for (uint32_t k = 0; k < count; k++) {
        integers[k] = tlu_ezkl_operand(self, values[k], self->fixer->output->shape.rank);
        scale = MAX(scale, integers[k].scale);
    }
    for (uint32_t k = 0; k < count; k++) {
        TluHeld *x = &integers[k];
        if (x->scale < scale && values[k]->is_constant)
            *x = (TluHeld){raised_constant(self, values[k], x->scale, scale), scale};
        else if (x->scale < scale)
            *x = restate(self, *x, TLU_LABEL_RAISE, ldexp(1, scale - x->scale), scale);
    }
    return scale;
}

// ezkl tells a power of 2 by a logarithm in float32, which cannot tell it from its neighbours.
static bool is_near_power_of_two(double number) {
    return number > 0 && fabs(remainder(log2(number), 1)) < 0x1p-16;
}

TluHeld tlu_ezkl_scale_by(TluEzkl *self, TluHeld x, TluValue *factor) {
    TluFixer *fixer = self->fixer;
    double number = tlu_constant_number(factor);
    bool fits = tlu_shape_fits(&factor->shape, &x.integer->shape);
    bool is_fraction = tlu_shape_count(&factor->shape) == 1 && number > 0 && number < 1;
    if (number == 1 && fits)
        return x;
    if (is_fraction && fits && number == ldexp(1, ilogb(number)))
        return restate(self, x, TLU_LABEL_SHIFT, 1, x.scale - ilogb(number));
    if (number == 0 || (is_near_power_of_two(number) &&
                        (is_fraction || number == 1 || tlu_type_is_integer(factor->type))))
        tlu_ezkl_doubt(self, "ezkl takes its factor for a special case");
    // A repair gives a small number as many significant bits as a large one has.
    bool is_small = self->repairs && fabs(number) < 0.5 && fabs(number) > 0x1p-16;
    int scale = fixer->options->param_scale - (is_small ? ilogb(number) + 1 : 0);
    TluHeld constant = tlu_type_is_float(factor->type)
                           ? tlu_fixer_constant(fixer, factor, scale, false)
                           : tlu_fixer_held(fixer, factor);
    return TLU_EZKL_APPLY(self, "Mul", x.scale + constant.scale, x, constant);
}

TluHeld tlu_ezkl_guard(const TluEzkl *self, TluHeld x, const char *op, double limit, double slack,
                       const char *repair) {
    TluArena *arena = self->fixer->graph->arena;
    if (!tlu_is_defined(limit))
        return x;
    TluHeld y = TLU_EZKL_APPLY(self, op, x.scale, x, tlu_ezkl_number(self, limit, x.scale));
    TluGuard guard = g_str_equal(op, "Max") ? (TluGuard){fmin(limit, slack), INFINITY}
                                            : (TluGuard){-INFINITY, fmax(limit, slack)};
    y.integer->name = x.integer->name;
    y.integer->producer->is_implied = true;
    y.integer->producer->guard = tlu_arena_copy(arena, &guard, 1, sizeof guard);
    ((TluLabel *)y.integer->label)->repair = repair;
    return y;
}

// Sites are named after the tensor that they make, and no two may have one name.
TluFixed tlu_ezkl_rebase(TluEzkl *self, TluHeld x, int64_t divisor) {
    TluFixed fixed = tlu_fixer_rebased(self->fixer, x, divisor);
    if (!fixed.divisor)
        return fixed;
    TluValue *last = tlu_ezkl_label(self, fixed.last, TLU_LABEL_REBASE).integer;
    if (self->rebases++)
        last->name = tlu_arena_printf(self->fixer->graph->arena, "%s/rebased", last->name);
    return fixed;
}

// An integer of the model is checked against its type, since ezkl's never wrap.
static void give(TluEzkl *self, TluFixed fixed) {
    TluValue *output = self->fixer->output;
    if (tlu_type_is_float(output->type)) {
        tlu_fixer_give(self->fixer, fixed);
        return;
    }
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef y = tlu_emit_with(builder, TLU_AT_LEAST, tlu_emit_input(builder, 0),
                             tlu_type_min(output->type));
    y = tlu_emit_with(builder, TLU_AT_MOST, y, tlu_type_max(output->type));
    if (self->fixer->error)
        return;
    tlu_fixer_program(self->fixer, &TLU_COMPUTE, &fixed.last.integer, 1, builder, y, output);
    tlu_ezkl_label(self, (TluHeld){output, 0}, "Identity");
}

void tlu_ezkl_keep(TluEzkl *self, TluHeld x) {
    give(self, (TluFixed){x, x, x, 0});
}

// Rounding can take a tensor over its own norm far past the bound that the real quotient has.
static TluHeld bounded(const TluEzkl *self, TluHeld x) {
    static const char REPAIR[] = "its quotient by a norm is clamped to what the real one can reach";
    const TluFact *fact = &self->fixer->facts[self->fixer->output->id];
    double most = ceil(ldexp(fact->hi, x.scale));
    if (!self->repairs || !fact->is_quotient)
        return x;
    x = tlu_ezkl_guard(self, x, "Max", -most, -most, REPAIR);
    return tlu_ezkl_guard(self, x, "Min", most, most, REPAIR);
}

void tlu_ezkl_finish(TluEzkl *self, TluHeld x, int64_t divisor) {
    TluFixed fixed = tlu_ezkl_rebase(self, x, divisor);
    fixed.last = bounded(self, fixed.last);
    give(self, fixed);
}
