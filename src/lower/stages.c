#include "src/lower/stages.h"

#include "src/lower/constant.h"
#include "src/lower/hazards.h"
#include "src/lower/linear.h"
#include "src/lower/region.h"
#include "src/lower/source.h"
#include "src/ops/fold.h"
#include "src/ops/stage.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

// The bounds of each operand of a stage, all in one shape.
typedef struct {
    TluBounds operands[TLU_MAX_STAGE_OPERANDS];
    TluShape shape;
} Box;

// Returns false if an operand has no bounds. The stage is then skipped, or is an edge.
static bool find_box(const TluEmitter *emitter, TluArena *arena, const TluNode *node, Box *box) {
    for (uint32_t k = 0; k < node->input_count; k++) {
        TluValue *input = node->inputs[k];
        const TluTensor *constant =
            input->is_constant ? tlu_fold(emitter->graph, input, NULL) : NULL;
        const TluField *field = constant ? tlu_field_from_tensor(arena, constant) : NULL;
        const TluSource *source = emitter->sources[input->id];
        if (!field && !(source && tlu_type_is_integer(input->type)))
            return false;
        box->operands[k] = field ? (TluBounds){field, field} : source->bounds;
        tlu_shape_broadcast(&box->shape, &box->operands[k].lo->shape);
        tlu_shape_broadcast(&box->shape, &box->operands[k].hi->shape);
    }
    for (TluBounds *it = box->operands; it < box->operands + node->input_count; it++)
        *it = (TluBounds){tlu_tensor_expand(arena, it->lo, &box->shape),
                          tlu_tensor_expand(arena, it->hi, &box->shape)};
    return true;
}

// The value of a register that lies furthest from 0, and a channel in which it has that.
typedef struct {
    double value;
    int64_t channel;
} Extreme;

// Two's complement holds one more number below 0 than above it.
static double distance_from_middle(double value) {
    return fabs(value + 0.5);
}

static Extreme find_extreme(const Box *box, const TluProgram *program) {
    g_autofree TluInterval *scratch = g_new(TluInterval, program->length);
    int64_t channels = box->shape.rank ? box->shape.dims[box->shape.rank - 1] : 1;
    Extreme extreme = {0};
    for (int64_t i = 0; i < box->operands->lo->count; i++) {
        TluInterval inputs[TLU_MAX_STAGE_OPERANDS];
        for (uint32_t k = 0; k < program->inputs; k++)
            inputs[k] = tlu_interval(tlu_field_values(box->operands[k].lo)[i],
                                     tlu_field_values(box->operands[k].hi)[i]);
        TluInterval held = tlu_interval_run(program, inputs, NULL, scratch);
        double value =
            distance_from_middle(held.lo) > distance_from_middle(held.hi) ? held.lo : held.hi;
        if (held.lo <= held.hi && distance_from_middle(value) > distance_from_middle(extreme.value))
            extreme = (Extreme){value, i % channels};
    }
    return extreme;
}

// One wrap makes others after it, and a recurrent op repeats its stages, so a node is listed once.
static void list_once(TluPlan *plan, GArray *list, const TluNode *node, const char *text) {
    if (!list->len || !g_str_equal(g_array_index(list, TluRemark, list->len - 1).node, node->name))
        tlu_plan_remark(plan, list, node->name, text);
}

// Returns whether it can wrap.
static bool check_register(TluPlan *plan, const TluNode *node, const TluRegister *held,
                           Extreme extreme) {
    int bits = ilogb(fmin(distance_from_middle(extreme.value), DBL_MAX)) + 2;
    if (bits <= held->bits)
        return false;
    bool is_allowed = bits <= plan->settings.limit_bits;
    g_autofree char *text =
        is_allowed
            ? g_strdup_printf("The runtime computes '%s' in at least %d bits, not in %d.",
                              node->name, plan->settings.limit_bits, held->bits)
            : g_strdup_printf(
                  "%s can reach %.0f in channel %" PRId64
                  ", and %s holds that in int%d, so it wraps; quantize the model with other scales, or narrow its input with --input-range or --ranges",
                  held->what, extreme.value, extreme.channel, node->origin->op_type, held->bits);
    list_once(plan, is_allowed ? plan->premises : plan->risks, node, text);
    return !is_allowed;
}

static void add_hazards(const TluEmitter *emitter, const TluNode *node, const TluRegister *held) {
    TluNetNode *operands[TLU_MAX_STAGE_OPERANDS];
    for (uint32_t k = 0; k < node->input_count; k++) {
        const TluTensor *constant = node->inputs[k]->is_constant ? node->inputs[k]->tensor : NULL;
        operands[k] = constant ? tlu_emit_constant(emitter, constant->type, constant)
                               : emitter->sources[node->inputs[k]->id]->x;
    }
    tlu_hazard_outside(emitter, tlu_net_watch(emitter->net, held->program, operands),
                       tlu_range_of_bits(64), tlu_range_of_bits(held->bits));
}

bool tlu_stage_check_registers(const TluPartition *partition, const TluNode *node, GError **error) {
    if (!node->stage || !node->stage->register_count || !node->input_count)
        return true;
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluStage *stage = node->stage;
    Box box = {.shape = TLU_SCALAR_SHAPE};
    bool is_bounded = find_box(&partition->emitter, arena, node, &box);
    if (!tlu_arena_check(arena, error))
        return false;
    for (const TluRegister *it = stage->registers;
         is_bounded && it < stage->registers + stage->register_count; it++)
        if (check_register(partition->plan, node, it, find_extreme(&box, &it->program))) {
            partition->facts[node->outputs[0]->id].can_wrap = true;
            add_hazards(&partition->emitter, node, it);
        }
    return true;
}

const TluSource *tlu_stage_assume(const TluPartition *partition, const TluNode *node,
                                  GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    const TluSource *x, *limit;
    if (!tlu_source_of(emitter, node->inputs[0], 0, &x, error) ||
        !tlu_source_of(emitter, node->inputs[1], 0, &limit, error))
        return NULL;
    if (!x || !limit) {
        tlu_refuse_floats(node->inputs[!!x], error);
        return NULL;
    }
    TluBounds range = tlu_bounds_combine(emitter->arena, fmin, fmax, limit->bounds,
                                         tlu_bounds_between(emitter->arena, 0, 0));
    TluBounds both = tlu_bounds_combine(emitter->arena, fmax, fmin, x->bounds, range);
    if (tlu_field_equal(both.lo, x->bounds.lo) && tlu_field_equal(both.hi, x->bounds.hi))
        return x;
    if (node->stage->risk && !partition->plan->settings.policy.allows_undefined) {
        list_once(partition->plan, partition->plan->risks, node, node->stage->risk);
        tlu_hazard_within(emitter, x->x, tlu_field_fold(fmax, range.hi) + 1, INFINITY);
        return x;
    }
    const char *name = node->inputs[0]->name;
    tlu_plan_remark(partition->plan, partition->plan->premises, name, node->stage->premise);
    return tlu_source_with(emitter, x,
                           tlu_emit_assume(emitter, x->x, TLU_ASSUME_RANGE, name, &range));
}

// A site's parameters are the constants that vary, in the order of the node's inputs.
TluProgram tlu_stage_ideal(TluArena *arena, const TluNode *node) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    TluRef operands[TLU_MAX_STAGE_OPERANDS] = {tlu_emit_input(builder, 0)};
    for (uint32_t k = 1; k < node->input_count; k++)
        operands[k] = tlu_emit_field(builder, fields,
                                     tlu_field_from_tensor(scratch, node->inputs[k]->tensor));
    TluRef result = tlu_emit_program(builder, node->stage->ideal, operands, NULL);
    return tlu_builder_finish(builder, arena, result, 1, fields->len);
}
