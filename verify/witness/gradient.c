#include "verify/witness/gradient.h"

#include "src/exec/grid.h"
#include "src/exec/parallel.h"
#include "src/net/product.h"
#include "verify/witness/adjoint.h"
#include "verify/witness/slopes.h"

// What leaks through a flat part is no true slope, and over many layers it drowns the gradient. So
// only the sites nearest to the goal leak, unless nothing then reaches the inputs.
#define LEAK 0.15
enum { LEAKY_SITES = 3 };

typedef struct {
    bool varies;
    union {
        const TluAdjoint *adjoints[2];
        const TluSiteSlopes *slopes;
        TluGrid *grid;
    };
} Step;

struct TluBackward {
    const TluExecutor *executor;
    Step *steps; // for each node
};

static bool prepare_node(TluArena *arena, const TluBackward *self, const TluNetNode *node,
                         GError **error) {
    Step *step = &self->steps[node->id];
    if (node->op == TLU_NET_SITE)
        return (step->slopes = tlu_site_slopes_new(arena, tlu_executor_execution(self->executor),
                                                   node, error));
    if (node->op == TLU_NET_POOL)
        return tlu_grid_find(arena, node, &node->operands[0]->shape, &node->shape,
                             step->grid = tlu_new(arena, TluGrid, 1), error);
    // No gradient goes to the weights of a convolution, which are seldom anything but constant.
    int sides = node->op == TLU_NET_MATMUL ? 2 : node->op == TLU_NET_CONVOLUTION;
    for (int k = 0; k < sides; k++)
        if (node->operands[k] && self->steps[node->operands[k]->id].varies &&
            tlu_shape_count(&node->operands[k]->shape) &&
            !(step->adjoints[k] = tlu_adjoint_new(arena, node, k, error)))
            return false;
    return true;
}

const TluBackward *tlu_backward_new(TluArena *arena, const TluExecutor *executor, GError **error) {
    const TluNet *net = tlu_executor_execution(executor)->net;
    TluBackward *self = tlu_new(arena, TluBackward, 1);
    *self = (TluBackward){executor, tlu_new(arena, Step, net->nodes->len)};
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        self->steps[i].varies = node->op == TLU_NET_INPUT;
        for (uint32_t k = 0; k < node->operand_count; k++)
            self->steps[i].varies |= node->operands[k] && self->steps[node->operands[k]->id].varies;
        if (self->steps[i].varies && tlu_executor_has(executor, node) &&
            tlu_shape_count(&node->shape) && !prepare_node(arena, self, node, error)) {
            tlu_net_blame(node, error);
            return NULL;
        }
    }
    return self;
}

bool tlu_backward_varies(const TluBackward *backward, const TluNetNode *node) {
    return backward->steps[node->id].varies;
}

// Any op that only moves elements shows where each goes, when it is given their numbers to move.
static bool back_through_move(const TluBackStep *at, GError **error) {
    const TluNetNode *node = at->node;
    const TluTensor **operands = tlu_step_operands(at);
    TluField *numbers = tlu_tensor_new(at->arena, TLU_FLOAT64, &at->sum->field.shape);
    TluField *origins = tlu_tensor_new(at->arena, TLU_FLOAT64, &node->shape);
    for (int64_t i = 0; i < numbers->count; i++)
        tlu_field_values(numbers)[i] = (double)(i + 1);
    for (uint32_t k = 0; k < node->operand_count; k++)
        if (operands[k] && (node->op == TLU_NET_CONCAT || (node->op == TLU_NET_TAKE && k == 1)))
            operands[k] = tlu_tensor_new(at->arena, TLU_FLOAT64, &operands[k]->shape);
    operands[at->operand] = numbers;
    if (!tlu_arena_check(at->arena, error) ||
        !tlu_executor_apply(at->executor, node, operands, origins, error))
        return false;
    double *sums = tlu_sum_open(at->sum)->data;
    for (int64_t i = 0; i < origins->count; i++)
        if (tlu_field_values(origins)[i] > 0)
            sums[(int64_t)tlu_field_values(origins)[i] - 1] += tlu_field_values(at->gradient)[i];
    return true;
}

// Equal extremes share most of the gradient, and all the terms share the rest.
static double share_of(bool is_extreme, double extremes, double terms, double leak) {
    return (is_extreme ? (1 - leak) / extremes : 0) + leak / terms;
}

static void spread_window(const TluGrid *grid, const double *x, double y, double gradient,
                          const TluBackStep *at, double *to) {
    bool sums = at->node->variant == TLU_REDUCE_SUM;
    double extremes = 0;
    for (int64_t tap = 0; !sums && tap < grid->tap_count; tap++)
        extremes += x[grid->taps[tap]] == y;
    for (int64_t tap = 0; tap < grid->tap_count; tap++)
        to[grid->taps[tap]] += gradient * (sums ? 1
                                                : share_of(x[grid->taps[tap]] == y, extremes,
                                                           (double)grid->tap_count, at->leak));
}

static bool back_through_pool(const TluGrid *grid, const TluBackStep *at, GError **error) {
    const TluTensor *input = at->values[at->node->operands[0]->id],
                    *output = at->values[at->node->id];
    TluRows own = grid->channel, places = grid->places;
    g_autofree double *x = tlu_scratch_new(2 * grid->size + places.length, sizeof(double), error);
    if (!x)
        return false;
    double *sums = x + grid->size, *y = sums + grid->size, *sum = tlu_sum_open(at->sum)->data;
    const double *gradient = at->gradient->data;
    for (int64_t i = 0; i < grid->size; i++)
        x[i] = NAN;
    for (int64_t c = 0; c < tlu_shape_span(&at->node->shape, 0, 2); c++) {
        memset(sums, 0, (size_t)grid->size * sizeof *sums);
        for (int64_t row = 0; row < own.count; row++)
            tlu_tensor_read(input, (c * own.count + row) * own.length, 1, own.length,
                            x + own.starts[row]);
        for (int64_t row = 0; row < places.count; row++, gradient += places.length) {
            tlu_tensor_read(output, (c * places.count + row) * places.length, 1, places.length, y);
            for (int64_t i = 0, start = places.starts[row]; i < places.length;
                 i++, start += places.stride)
                if (gradient[i] != 0)
                    spread_window(grid, x + start, y[i], gradient[i], at, sums + start);
        }
        for (int64_t row = 0; row < own.count; row++)
            for (int64_t i = 0; i < own.length; i++)
                *sum++ += sums[own.starts[row] + i];
    }
    return true;
}

static void back_through_reduce(const TluBackStep *at) {
    TluArena *arena = at->arena;
    TluShape kept =
        tlu_shape_reduced(&at->sum->field.shape, (TluAxes)at->node->attributes[0], true);
    TluField *is_extreme = tlu_tensor_new(arena, TLU_FLOAT64, &at->sum->field.shape);
    TluField *extremes = tlu_tensor_new(arena, TLU_FLOAT64, &kept);
    const TluTensor *sides[] = {at->values[at->node->operands[0]->id],
                                tlu_tensor_view(arena, at->values[at->node->id], &kept)};
    const TluTensor *parts[] = {tlu_sum_open(at->sum), tlu_tensor_view(arena, at->gradient, &kept),
                                is_extreme, extremes};
    bool sums = at->node->variant == TLU_REDUCE_SUM;
    double terms = (double)at->sum->field.count / (double)at->gradient->count;
    TluBlocks *it = tlu_blocks_new(arena, sides, 2, is_extreme, 0, sums ? 0 : is_extreme->count);
    while (tlu_blocks_next(it))
        for (int64_t i = 0; i < it->count; i++)
            it->out[i] = it->in[0][i] == it->in[1][i];
    tlu_sum_add(&(TluSum){.field = *extremes}, is_extreme, 1);
    for (it = tlu_blocks_new(arena, parts, 4, &at->sum->field, 0, at->sum->field.count);
         tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++)
            it->out[i] =
                it->in[0][i] +
                it->in[1][i] *
                    (sums ? 1 : share_of(it->in[2][i] != 0, it->in[3][i], terms, at->leak));
}

static void back_through_leave(const TluBackStep *at) {
    const TluTensor *parts[] = {tlu_sum_open(at->sum), at->gradient, at->node->operands[2]->tensor};
    for (TluBlocks *it =
             tlu_blocks_new(at->arena, parts, 3, &at->sum->field, 0, at->sum->field.count);
         tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++)
            it->out[i] = it->in[0][i] + it->in[1][i] * it->in[2][i];
}

static bool is_softmax(const TluNetNode *node) {
    return node->variant == TLU_OPAQUE_SOFTMAX || node->variant == TLU_OPAQUE_LOG_SOFTMAX;
}

// Indices, masks and shapes have no slope.
static bool has_slope(const Step *step, const TluNetNode *node, uint32_t operand) {
    switch (node->op) {
    case TLU_NET_CONVOLUTION:
    case TLU_NET_MATMUL: return operand <= TLU_RIGHT && step->adjoints[operand];
    case TLU_NET_OPAQUE:
        return !operand && (is_softmax(node) || node->variant == TLU_OPAQUE_GATHER_ELEMENTS);
    case TLU_NET_COMPUTE: return tlu_shape_fits(&node->operands[operand]->shape, &node->shape);
    case TLU_NET_BROADCAST:
    case TLU_NET_GATHER: return !operand;
    default: return true;
    }
}

// A Softmax of floats ends the net. It saturates at once, so its gradient goes straight to the
// logit.
static bool step_back(const Step *step, const TluBackStep *at, GError **error) {
    const TluNetNode *node = at->node;
    switch (node->op) {
    case TLU_NET_CONVOLUTION:
    case TLU_NET_MATMUL: {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a product has both its factors
        const TluTensor *other = at->values[node->operands[!at->operand]->id];
        return tlu_adjoint_add(step->adjoints[at->operand], at->gradient, other, at->sum, error);
    }
    case TLU_NET_POOL: return back_through_pool(step->grid, at, error);
    case TLU_NET_SITE: return tlu_back_through_site(step->slopes, at, error);
    case TLU_NET_COMPUTE:
    case TLU_NET_SELECT: return tlu_back_through_program(at, error);
    case TLU_NET_REDUCE: back_through_reduce(at); return true;
    case TLU_NET_LEAVE: back_through_leave(at); return true;
    case TLU_NET_RESHAPE:
        tlu_sum_add(at->sum, tlu_tensor_view(at->arena, at->gradient, &at->sum->field.shape), 1);
        return true;
    default: break;
    }
    if (node->op > TLU_NET_RESHAPE || (node->op == TLU_NET_OPAQUE && !is_softmax(node)))
        return back_through_move(at, error);
    bool is_subtracted = node->op == TLU_NET_ADD && node->variant == TLU_ADD_MINUS && at->operand;
    tlu_sum_add(at->sum, at->gradient, is_subtracted ? -1 : 1);
    return true;
}

// Its elements follow it in one block of memory.
static TluSum *sum_new(const TluTensor *like, GError **error) {
    TluSum *sum = tlu_scratch_new(like->count + (int64_t)(sizeof *sum / sizeof(double)),
                                  sizeof(double), error);
    if (sum)
        *sum = (TluSum){{TLU_FLOAT64, like->shape, like->count, .data = sum + 1}, true};
    return sum;
}

typedef struct {
    const TluBackward *backward;
    const TluTensor *const *values;
    TluSum **sums;        // for each node
    uint32_t leaky_sites; // that are still to come
} Pass;

// An op can fail on operands that no run would give it. That only loses a part of the gradient.
static bool visit(Pass *pass, const TluNetNode *node, const TluField *gradient, GError **error) {
    const TluBackward *self = pass->backward;
    const Step *step = &self->steps[node->id];
    double leak = pass->leaky_sites ? LEAK : 0;
    pass->leaky_sites -= pass->leaky_sites && node->op == TLU_NET_SITE;
    for (uint32_t k = 0; k < node->operand_count; k++) {
        const TluNetNode *operand = node->operands[k];
        const TluTensor *x =
            operand && self->steps[operand->id].varies ? pass->values[operand->id] : NULL;
        if (!x || !x->count || !has_slope(step, node, k))
            continue;
        TluSum **sum = &pass->sums[operand->id];
        if (!*sum && !(*sum = sum_new(x, error)))
            return false;
        g_autoptr(TluArena) scratch = tlu_arena_new();
        g_autoptr(GError) failure = NULL;
        TluBackStep at = {scratch, self->executor, node, pass->values, gradient, k, *sum, leak};
        if (!step_back(step, &at, &failure) && failure->code == TLU_SYSTEM)
            return tlu_propagate(error, g_steal_pointer(&failure));
    }
    return true;
}

static bool run_pass(Pass pass, TluArena *arena, const TluNetNode *last, TluField **gradients,
                     GError **error) {
    const TluNet *net = tlu_executor_execution(pass.backward->executor)->net;
    TluSum **sums = pass.sums = tlu_new(arena, TluSum *, last->id + 1);
    bool is_done = visit(&pass, last, gradients[last->id], error);
    for (uint32_t id = last->id; id-- > 0;) {
        const TluNetNode *node = tlu_net_node(net, id);
        bool has_terms = is_done && sums[id] && !sums[id]->is_empty;
        is_done = has_terms ? visit(&pass, node, &sums[id]->field, error) : is_done;
        if (has_terms && (node->op == TLU_NET_INPUT || node->op == TLU_NET_GATHER))
            gradients[id] = &((TluSum *)tlu_arena_take(arena, sums[id]))->field;
        else
            g_free(sums[id]);
    }
    return is_done;
}

bool tlu_backward_run(const TluBackward *backward, TluArena *arena, const TluTensor *const *values,
                      const TluNetNode *last, TluField **gradients, GError **error) {
    if (!run_pass((Pass){backward, values, .leaky_sites = LEAKY_SITES}, arena, last, gradients,
                  error))
        return false;
    for (uint32_t id = 0; id < last->id; id++)
        if (gradients[id] && !tlu_field_is(gradients[id], 0))
            return true;
    return run_pass((Pass){backward, values, .leaky_sites = UINT32_MAX}, arena, last, gradients,
                    error);
}
