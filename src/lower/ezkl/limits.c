#include "src/lower/ezkl/limits.h"

#include <inttypes.h>

#include "src/lower/constant.h"
#include "src/lower/hazards.h"
#include "src/lower/moves.h"
#include "src/lower/survey.h"
#include "src/ops/footprint.h"
#include "src/ops/operand.h"

#define SPAN "%" PRId64 "..%" PRId64

typedef struct {
    const TluPartition *partition;
    TluPlan *plan;
    bool is_held_to_file; // or else the export will choose the limits, and repair what it can
    const TluNode *node;
    const char *name; // of the node or the tensor that is being checked
    bool has_met_unbounded;
} Checker;

G_GNUC_PRINTF(2, 3) static void risk(Checker *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GArray *risks = self->plan->risks;
    if (!risks->len ||
        !g_str_equal(g_array_index(risks, TluRemark, risks->len - 1).node, self->name))
        tlu_plan_remark(self->plan, risks, self->name, reason);
}

static TluRange range_of(const Checker *self, TluValue *value) {
    return tlu_held_range(&self->partition->emitter, value);
}

static TluNetNode *node_of(const Checker *self, TluValue *value) {
    const TluSource *source = NULL;
    tlu_source_of(&self->partition->emitter, value, TLU_ALL_AXES, &source, NULL);
    return source ? source->x : NULL;
}

// The last risk comes true where the value leaves that range.
static void watch(const Checker *self, TluValue *value, TluRange allowed) {
    tlu_hazard_outside(&self->partition->emitter, node_of(self, value), range_of(self, value),
                       allowed);
}

static TluRange below(double limit) {
    int64_t most = (int64_t)fmin(limit, TLU_MAX_INTEGER) - 1;
    return (TluRange){-most, most};
}

static TluRange operand(const Checker *self, uint32_t k) {
    return range_of(self, self->node->inputs[k]);
}

static int scale_of(const TluValue *integer) {
    return integer->held_scale ? -ilogb(tlu_tensor_get(integer->held_scale, 0)) : 0;
}

// All that follows an unbounded value is unbounded too, so only the first is listed.
static void unbounded(Checker *self, const char *what) {
    if (!self->has_met_unbounded)
        risk(
            self,
            "%s has no bound, and can pass any of ezkl's limits; give it or an earlier tensor a range",
            what);
    self->has_met_unbounded = true;
}

static double digits_limit(const Checker *self) {
    return pow((double)self->plan->settings.ezkl.base, (double)self->plan->settings.ezkl.legs);
}

// Returns whether it is bounded, and yet a risk.
static bool decompose(Checker *self, const char *what, double reach) {
    const TluEzklOptions *ezkl = &self->plan->settings.ezkl;
    bool passes = self->is_held_to_file && reach >= digits_limit(self) && reach < TLU_MAX_INTEGER;
    self->plan->ezkl_needs.reach = fmax(self->plan->ezkl_needs.reach, reach);
    if (reach >= TLU_MAX_INTEGER)
        unbounded(self, what);
    if (passes)
        risk(self, "%s can reach %.0f, and can pass the decomposition limit %" PRId64 "^%" PRId64,
             what, reach, ezkl->base, ezkl->legs);
    return passes;
}

static void decompose_value(Checker *self, const char *what, TluValue *value) {
    if (decompose(self, what, tlu_range_reach(range_of(self, value))))
        watch(self, value, below(digits_limit(self)));
}

// ezkl fills whole columns with a table, and so goes on past the top of lookup_range. It does not
// promise that, but a proof is sure to fail only beyond it.
static int64_t table_top(const TluEzklOptions *ezkl) {
    enum { MOST_LOGROWS = 32, FEWEST_LOGROWS = 6, MOST_RESERVED = 16 };
    int64_t rows =
        INT64_C(1) << (ezkl->logrows > 0 ? CLAMP(ezkl->logrows, FEWEST_LOGROWS, MOST_LOGROWS)
                                         : MOST_LOGROWS);
    TluRange range = ezkl->lookup_range;
    return range.lo + ((range.hi - range.lo) / (rows - MOST_RESERVED) + 1) * rows - 1;
}

// `x` is NULL if the net does not have the input.
static void look_up(Checker *self, const char *op, TluValue *x, TluRange range) {
    TluEzklNeeds *needs = &self->plan->ezkl_needs;
    TluRange allowed = self->is_held_to_file ? self->plan->settings.ezkl.lookup_range
                                             : tlu_range_of_bits(TLU_MAX_INDEX_BITS + 1);
    if (tlu_range_reach(range) > tlu_range_reach(needs->lookups))
        needs->widest = tlu_arena_text(self->plan->arena, self->name);
    needs->lookups = tlu_range_hull(needs->lookups, range);
    if (tlu_range_reach(range) >= TLU_MAX_INTEGER)
        unbounded(self, "the input of its lookup");
    if (tlu_range_reach(range) >= TLU_MAX_INTEGER || tlu_range_covers(allowed, range))
        return;
    risk(self, "the input of its %s lookup spans " SPAN ", and can leave %s " SPAN, op, range.lo,
         range.hi, self->is_held_to_file ? "lookup_range" : "the widest table, which is",
         allowed.lo, allowed.hi);
    if (self->is_held_to_file && range.hi > allowed.hi) {
        allowed.hi = table_top(&self->plan->settings.ezkl);
        range.hi = INT64_MAX;
    }
    if (x)
        tlu_hazard_outside(&self->partition->emitter, node_of(self, x), range, allowed);
}

static void compare(Checker *self) {
    const TluEmitter *emitter = &self->partition->emitter;
    TluRange a = operand(self, 0), b = operand(self, 1), gap = {a.lo - b.hi, a.hi - b.lo};
    if (!decompose(self, "what it compares", tlu_range_reach(gap)))
        return;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef second = tlu_emit_input(builder, 1);
    TluRef difference = tlu_emit2(builder, TLU_SUB, tlu_emit_input(builder, 0), second);
    TluNetNode *sides[] = {node_of(self, self->node->inputs[0]),
                           node_of(self, self->node->inputs[1])};
    TluProgram program = tlu_builder_finish(builder, emitter->arena, difference, 2, 0);
    tlu_hazard_outside(emitter, tlu_net_watch(emitter->net, program, sides), gap,
                       below(digits_limit(self)));
}

// The remainder is compared with the divisor.
static void check_rebase(Checker *self) {
    decompose_value(self, "its value", self->node->outputs[0]);
    decompose(self, "its divisor", (double)tlu_program_divisor(self->node->program));
}

// The proof shows that y = u / x is nearer than y - 1 and no further than y + 1, by the errors
// |y x - u|. That of y is at most |x| / 2 and at most u, and the others are |x| more. The first two
// are equal where x = 2u.
static void check_reciprocal(Checker *self) {
    TluValue *input = self->node->inputs[0], *output = self->node->outputs[0];
    TluRange x = operand(self, 0);
    double tie = ldexp(2, scale_of(input) + scale_of(output));
    if (x.lo <= 0 && x.hi >= 0 && tlu_range_reach(x) < TLU_MAX_INTEGER) {
        risk(self, "it divides by '%s', which can be 0, and that passes any decomposition limit",
             input->name);
        tlu_hazard_within(&self->partition->emitter, node_of(self, input), 0, 0);
    }
    if (self->is_held_to_file && (double)x.lo <= tie && tie <= (double)x.hi &&
        tlu_range_reach(x) < TLU_MAX_INTEGER) {
        risk(
            self,
            "it divides by '%s', which can be %g, where the result is a tie that ezkl cannot prove",
            input->name, ldexp(tie, -scale_of(input)));
        tlu_hazard_within(&self->partition->emitter, node_of(self, input), tie, tie);
    }
    decompose_value(self, "its value", output);
    if (decompose(self, "what it compares",
                  tlu_range_reach(x) + floor(fmin(tlu_range_reach(x), tie) / 2)))
        watch(self, input, below(digits_limit(self)));
}

// Likewise by the errors |y^2 - x|, with x at twice its scale. Below 0 the root is 0.
static void check_root(Checker *self) {
    TluRange x = operand(self, 0), y = range_of(self, self->node->outputs[0]);
    int scale = scale_of(self->node->inputs[0]);
    double negative = self->is_held_to_file ? ldexp((double)-x.lo, scale) : 0;
    if (decompose(self, "what it compares", fmax(3 * (double)y.hi, negative) + 1)) {
        watch(self, self->node->inputs[0],
              (TluRange){below(ceil(ldexp(digits_limit(self), -scale))).lo, INT64_MAX});
        watch(self, self->node->outputs[0], below(digits_limit(self)));
    }
    if (y.hi >= 1 << 24 && tlu_range_reach(x) < TLU_MAX_INTEGER)
        risk(
            self,
            "its root can pass 2^24, where ezkl's float64 may miss the one that it can prove; use a lower scale");
}

// The fraction is one digit in base 2^scale, and a Round looks up whether the next one is odd.
static void check_rounding(Checker *self, const char *op) {
    int scale = scale_of(self->node->inputs[0]), legs = (int)self->plan->settings.ezkl.legs;
    double reach = tlu_range_reach(operand(self, 0));
    if (decompose(self, "what it compares", fmax(reach, ldexp(1, scale))))
        watch(self, self->node->inputs[0], below(digits_limit(self)));
    if (!self->is_held_to_file)
        return;
    if (legs < 2 || reach >= ldexp(1, scale * legs) || scale * legs > 64) {
        risk(self,
             "its input can reach %.0f, which ezkl's %s cannot write in %d digits of base 2^%d",
             reach, op, legs, scale);
        watch(self, self->node->inputs[0], below(ldexp(1, scale * legs)));
    }
    if (g_str_equal(op, "Round"))
        look_up(self, op, NULL, (TluRange){0, INT64_C(1) << MIN(scale, 52)});
}

static void check_exact(Checker *self, const char *op) {
    if (TLU_IS_ONE_OF(op, "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min") &&
        !self->node->is_implied)
        compare(self);
    else if (TLU_IS_ONE_OF(op, "Abs", "Relu", "Sign", TLU_LABEL_TRUNCATE))
        decompose_value(self, "what it compares", self->node->inputs[0]);
    else if (g_str_equal(op, "Reciprocal"))
        check_reciprocal(self);
    else if (g_str_equal(op, "Sqrt"))
        check_root(self);
    else if (TLU_IS_ONE_OF(op, "Ceil", "Floor", "Round"))
        check_rounding(self, op);
}

// ezkl sorts each window, padding and all, and compares neighbours.
static void check_extreme(Checker *self) {
    TluRange x = operand(self, 0);
    TluFootprint window;
    if (self->is_held_to_file &&
        tlu_footprint_of(self->partition->emitter.graph, self->node, &window, NULL) &&
        window.padded) {
        if (x.lo < 0)
            risk(self, "ezkl pads it with 0, which can be larger than its input");
        x.lo = MIN(x.lo, 0);
    }
    decompose(self, "what it compares", (double)(x.hi - x.lo));
}

static void check_gather(Checker *self) {
    const TluLayout *layout = self->node->outputs[0]->layout;
    int64_t extent = layout->from.dims[layout->moves->axis];
    TluRange at = operand(self, 1), allowed = {self->is_held_to_file ? 0 : -extent, extent - 1};
    if (tlu_range_reach(at) >= TLU_MAX_INTEGER)
        unbounded(self, "its index");
    if (tlu_range_reach(at) >= TLU_MAX_INTEGER || tlu_range_covers(allowed, at))
        return;
    risk(self, "its index spans " SPAN ", and can leave " SPAN, at.lo, at.hi, allowed.lo,
         allowed.hi);
    watch(self, self->node->inputs[1], allowed);
}

// The user's model has no clamp before a lookup, but an export has.
static TluValue *unguarded(const Checker *self, TluValue *x) {
    while (self->is_held_to_file && x->producer && x->producer->guard)
        x = x->producer->inputs[0];
    return x;
}

static void check_node(Checker *self, const TluNode *node) {
    const TluLabel *label = node->outputs[0]->label;
    self->node = node;
    self->name = node->name;
    if (node->refusal || node->outputs[0]->is_constant)
        return;
    if (node->op == &TLU_RESCALE)
        check_rebase(self);
    else if (node->op == &TLU_LOOK_UP)
        look_up(self, label->op, unguarded(self, node->inputs[0]),
                range_of(self, unguarded(self, node->inputs[0])));
    else if (node->op == &TLU_COMPUTE)
        check_exact(self, label->op);
    else if (node->op->role == TLU_ROLE_MAX || node->op->role == TLU_ROLE_MIN)
        check_extreme(self);
    else if (node->op->kind == TLU_OP_LAYOUT && !tlu_operands_are_fixed(node) &&
             g_str_equal(node->op->name, "Gather"))
        check_gather(self);
    else if (node->op->kind == TLU_OP_LAYOUT && node->outputs[0]->layout &&
             !tlu_moves_are_known(node->outputs[0]))
        risk(self, "ezkl's ops cannot spell this %s", node->op_type);
}

// ezkl writes each input in digits, even one that nothing reads.
static void check_input(Checker *self, TluValue *input) {
    const TluInterval *bounds = self->partition->facts[input->id].bounds;
    double reach =
        bounds ? round(ldexp(fmax(-bounds->lo, bounds->hi), self->plan->settings.fixed.scale))
               : INFINITY;
    self->name = input->name;
    if (input->fixed || input->is_one_hot || !tlu_type_is_float(input->type))
        decompose_value(self, "its value", input->fixed ? input->fixed->last.integer : input);
    else
        decompose(self, "its value", reach);
}

static void check_output(Checker *self, TluValue *output) {
    self->name = output->producer ? output->producer->name : output->name;
    if (output->is_constant && self->is_held_to_file)
        risk(self, "it is a constant output, which ezkl would round");
    else if (!output->producer && self->is_held_to_file)
        risk(self, "it is both an input and an output, which ezkl cannot read");
    if (!output->is_constant && (output->producer || output->fixed))
        decompose_value(self, "its value", output->fixed ? output->fixed->last.integer : output);
}

// ezkl runs a recurrent op as a model within the model, whose inputs and outputs it also
// decomposes.
static void check_as_written(Checker *self, const TluNode *node) {
    const TluFixed *fixed = node->outputs[0]->fixed;
    self->name = node->name;
    if (node->doubt)
        risk(self, "%s; `export --to ezkl` spells it out", node->doubt);
    if (fixed && node->origin && TLU_IS_ONE_OF(node->origin->op_type, "LSTM", "RNN") &&
        self->partition->facts[fixed->last.integer->id].is_visited)
        decompose_value(self, "its value", fixed->last.integer);
}

void tlu_ezkl_check(const TluPartition *partition) {
    const TluGraph *graph = partition->emitter.graph;
    Checker self = {partition, partition->plan,
                    .is_held_to_file = tlu_has_ezkl_file(&partition->plan->settings)};
    for (guint i = 0; self.is_held_to_file && i < graph->float_nodes->len; i++)
        check_as_written(&self, graph->float_nodes->pdata[i]);
    for (guint i = 0; i < graph->inputs->len; i++)
        check_input(&self, graph->inputs->pdata[i]);
    for (guint i = 0; i < graph->nodes->len; i++)
        check_node(&self, graph->nodes->pdata[i]);
    for (guint i = 0; i < graph->outputs->len; i++)
        check_output(&self, graph->outputs->pdata[i]);
}
