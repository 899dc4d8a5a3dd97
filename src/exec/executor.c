// The bounds choose the narrowest type in which each tensor of integers can be stored. They hold
// only while every assumption does. So after the first outlier, a run stores its integers as int64.
#include "src/exec/executor.h"

#include <malloc.h>

#include "src/bounds/bounds.h"
#include "src/exec/kernels.h"
#include "src/exec/parallel.h"

enum { PART_ELEMENTS = 1 << 15 }; // of an elementwise op, for one thread at a time

#define ELSEWHERE "; `tluforge export --to onnx` writes a model that a runtime can run"

static const TluOpKernel *const KERNELS[TLU_NET_OPS] = {
    [TLU_NET_CONVOLUTION] = &TLU_CONVOLUTION_KERNEL,
    [TLU_NET_MATMUL] = &TLU_MATMUL_KERNEL,
    [TLU_NET_POOL] = &TLU_POOL_KERNEL,
    [TLU_NET_SITE] = &TLU_SITE_KERNEL,
    [TLU_NET_OPAQUE] = &TLU_OPAQUE_KERNEL,
};

// What the executor knows of a node.
typedef struct {
    TluNetNode **reads;         // its operands, with NULL for those whose values it does not need
    const TluNetNode *obstacle; // a node that it needs, and that cannot be run; or NULL
    bool is_needed, is_wanted;
    uint32_t last_reader;
    TluType storage; // while the bounds hold
    const void *prepared;
} Step;

struct TluExecutor {
    TluExecution execution;
    Step *steps; // for each node
    bool trusts_bounds;
};

static bool is_foreign(const TluNetNode *node) {
    node =
        node->op == TLU_NET_OPAQUE && node->variant == TLU_OPAQUE_RESULT ? node->operands[0] : node;
    return node->op == TLU_NET_OPAQUE && node->variant < TLU_OPAQUE_SOFTMAX;
}

// Some operands are there only for an export, which repeats the model's own node.
static TluNetNode **find_reads(TluArena *arena, const TluNetNode *node) {
    TluNetNode **reads = tlu_new(arena, TluNetNode *, node->operand_count);
    bool reads_one = node->op == TLU_NET_BROADCAST ||
                     (node->op == TLU_NET_OPAQUE && node->variant != TLU_OPAQUE_GATHER_ELEMENTS);
    for (uint32_t k = 0; !node->program && k < node->operand_count; k++)
        reads[k] = k && reads_one ? NULL : node->operands[k];
    for (uint32_t i = 0; node->program && i < node->program->length; i++) {
        const TluInstruction *it = &node->program->code[i];
        if (it->op == TLU_INPUT)
            reads[it->operands[0]] = node->operands[it->operands[0]];
    }
    if (node->op == TLU_NET_OPAQUE && node->variant == TLU_OPAQUE_RESULT && !is_foreign(node))
        reads[0] = node->operands[0]->operands[0];
    return reads;
}

static void find_obstacles(TluArena *arena, const TluNet *net, Step *steps) {
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        Step *step = &steps[i];
        step->reads = find_reads(arena, node);
        if (is_foreign(node) || tlu_shape_count(&node->shape) < 0 ||
            (node->type != TLU_INTEGER && !tlu_type_bits(node->type)))
            step->obstacle = node;
        for (uint32_t k = 0; !is_foreign(node) && k < node->operand_count; k++)
            if (step->reads[k] && steps[step->reads[k]->id].obstacle)
                step->obstacle = steps[step->reads[k]->id].obstacle;
        step->is_needed = node->op == TLU_NET_ASSUME && !step->obstacle;
    }
}

static bool refuse(const TluNetNode *node, GError **error) {
    tlu_error_set(error, TLU_BAD_INPUT, "it cannot be run, since %s" ELSEWHERE,
                  is_foreign(node)                    ? "the net has no op for it"
                  : tlu_shape_count(&node->shape) < 0 ? "its shape is unknown"
                                                      : "its type has no arithmetic");
    return tlu_net_blame(node, error);
}

bool tlu_executor_check(const TluPlan *plan, GError **error) {
    const TluRemark *first = (const TluRemark *)plan->skipped->data;
    return !plan->skipped->len ||
           tlu_bad_input(error, "node '%s' cannot be run, since it was skipped (%s)" ELSEWHERE,
                         first->node, first->reason);
}

static bool find_needed(TluArena *arena, TluExecutor *self, GError **error) {
    const TluExecution *execution = &self->execution;
    find_obstacles(arena, execution->net, self->steps);
    for (guint i = 0; !execution->wanted && i < execution->net->nodes->len; i++)
        self->steps[i].is_needed = self->steps[i].is_wanted = !self->steps[i].obstacle;
    for (guint i = 0; execution->wanted && i < execution->wanted->len; i++) {
        Step *step = &self->steps[((const TluNetNode *)execution->wanted->pdata[i])->id];
        if (step->obstacle)
            return refuse(step->obstacle, error);
        step->is_needed = step->is_wanted = true;
    }
    for (guint i = execution->net->nodes->len; i-- > 0;) {
        Step *step = &self->steps[i];
        uint32_t count = step->is_needed ? tlu_net_node(execution->net, i)->operand_count : 0;
        for (uint32_t k = 0; k < count; k++) {
            Step *read = step->reads[k] ? &self->steps[step->reads[k]->id] : step;
            read->is_needed = true;
            read->last_reader = MAX(read->last_reader, read == step ? 0 : i);
        }
    }
    return true;
}

static TluType storage_for(TluRange range, bool is_product) {
    static const TluType TYPES[] = {TLU_INT8, TLU_UINT8, TLU_INT16, TLU_INT32};
    for (size_t i = is_product ? G_N_ELEMENTS(TYPES) - 1 : 0; i < G_N_ELEMENTS(TYPES); i++)
        if ((double)range.lo >= tlu_type_min(TYPES[i]) &&
            (double)range.hi <= tlu_type_max(TYPES[i]))
            return TYPES[i];
    return TLU_INT64;
}

static bool prepare_node(TluArena *arena, TluExecutor *self, const TluNetBounds *bounds,
                         const TluNetNode *node, GError **error) {
    const TluExecution *execution = &self->execution;
    const TluOpKernel *kernel = KERNELS[node->op];
    Step *step = &self->steps[node->id];
    TluPreparing at = {arena, execution->plan, execution->store, node,
                       .is_untabled = node->op == TLU_NET_SITE && execution->is_tabled &&
                                      !execution->is_tabled[node->attributes[0]]};
    self->trusts_bounds &= !at.is_untabled;
    if (node->type == TLU_INTEGER && !node->tensor)
        at.range = tlu_bounds_hull(tlu_net_bounds_of(bounds, node, 0));
    if (kernel && kernel->prepare && tlu_shape_count(&node->shape) &&
        !(step->prepared = kernel->prepare(&at, error)))
        return tlu_net_blame(node, error);
    step->storage =
        storage_for(at.range, node->op == TLU_NET_CONVOLUTION || node->op == TLU_NET_MATMUL);
    return true;
}

// Otherwise glibc gives back the memory of each sample, and the next one faults it in again.
static void keep_freed_memory(void) {
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

const TluExecutor *tlu_executor_new(TluArena *arena, const TluExecution *execution,
                                    GError **error) {
    const TluNet *net = execution->net;
    TluExecutor *self = tlu_new(arena, TluExecutor, 1);
    *self =
        (TluExecutor){*execution, tlu_new(arena, Step, net->nodes->len), !execution->has_escapes};
    g_autoptr(TluArena) scratch = tlu_arena_new();
    TluNetBounds bounds = tlu_net_bounds_start(scratch, net, execution->plan, true);
    keep_freed_memory();
    if ((execution->wanted && !tlu_executor_check(execution->plan, error)) ||
        !find_needed(arena, self, error) || !tlu_net_bounds_extend(&bounds, error))
        return NULL;
    for (guint i = 0; i < net->nodes->len; i++)
        if (self->steps[i].is_needed &&
            !prepare_node(arena, self, &bounds, tlu_net_node(net, i), error))
            return NULL;
    return self;
}

const TluExecution *tlu_executor_execution(const TluExecutor *executor) {
    return &executor->execution;
}

bool tlu_executor_has(const TluExecutor *executor, const TluNetNode *node) {
    return executor->steps[node->id].is_needed;
}

// One node's evaluation, which threads may share.
typedef struct {
    TluEvaluating whole;
    const void *prepared;
    TluOutlier *outliers; // for each part
    int64_t part_size;
} Task;

static bool evaluate_part(void *data, int64_t part, GError **error) {
    const Task *task = data;
    g_autoptr(TluArena) scratch = tlu_arena_new();
    TluEvaluating at = task->whole;
    const TluOpKernel *kernel = KERNELS[at.node->op];
    at.arena = scratch;
    at.first = part * task->part_size;
    at.end = MIN(at.first + task->part_size, at.result->count);
    bool is_done = kernel ? kernel->evaluate(task->prepared, &at, error)
                          : tlu_net_op(at.node->op)->evaluate(&at, error);
    task->outliers[part] = at.outlier;
    return is_done && tlu_arena_check(scratch, error);
}

static bool evaluate(Task *task, GArray *outliers, GError **error) {
    TluNetOp op = task->whole.node->op;
    bool is_shared = tlu_parallel_threads() > 1 &&
                     (op == TLU_NET_LEAVE || (op >= TLU_NET_ADD && op <= TLU_NET_SITE));
    int64_t count = task->whole.result->count;
    int64_t parts = is_shared ? (count - 1) / PART_ELEMENTS + 1 : 1;
    g_autofree TluOutlier *found = g_new0(TluOutlier, (size_t)parts);
    task->outliers = found;
    task->part_size = is_shared ? PART_ELEMENTS : count;
    if (!(parts > 1 ? tlu_parallel_for(parts, evaluate_part, task, error)
                    : evaluate_part(task, 0, error)))
        return false;
    int64_t first = 0;
    while (first < parts && !found[first].node)
        first++;
    g_array_append_vals(outliers, found + first, first < parts);
    return true;
}

// An op that passes elements on as they are keeps their type. A site's holds all that it returns.
static TluType type_of(const Step *step, const TluNetNode *node, const TluTensor *first,
                       bool trusts_bounds) {
    if (node->type != TLU_INTEGER)
        return node->type;
    bool passes_on = node->op == TLU_NET_ENTER || node->op == TLU_NET_ASSUME ||
                     (node->op >= TLU_NET_BROADCAST && node->op <= TLU_NET_GATHER &&
                      !(node->op == TLU_NET_TAKE && tlu_net_operand(node, 1)));
    return passes_on && first                          ? first->type
           : trusts_bounds || node->op == TLU_NET_SITE ? step->storage
                                                       : TLU_INT64;
}

static bool check_magnitudes(const TluTensor *tensor, GError **error) {
    const int64_t *values = tensor->data, most = (int64_t)TLU_MAX_INTEGER;
    int64_t count = tensor->type == TLU_INT64 ? tensor->count : 0, i = 0;
    while (i < count && (uint64_t)values[i] + (uint64_t)most <= 2 * (uint64_t)most)
        i++;
    return i == count || tlu_bad_input(error, "one of its values passes 2^53");
}

// The state of one run.
typedef struct {
    const TluExecutor *executor;
    const TluTensor **values; // for each node
    TluTensor **made;         // likewise: those of them that the run has to free
    GArray *outliers;
    guint earlier_outliers;
} Run;

static void free_tensor(TluTensor *tensor) {
    if (tensor)
        g_free(tensor->data);
    g_free(tensor);
}

static bool run_node(const Run *run, const TluNetNode *node, GError **error) {
    const TluExecutor *executor = run->executor;
    const Step *step = &executor->steps[node->id];
    g_autofree const TluTensor **operands = g_new0(const TluTensor *, node->operand_count + 1);
    for (uint32_t k = 0; k < node->operand_count; k++)
        operands[k] = step->reads[k] ? run->values[step->reads[k]->id] : NULL;
    TluType type = type_of(step, node, operands[0],
                           executor->trusts_bounds && run->outliers->len == run->earlier_outliers);
    int64_t count = tlu_shape_count(&node->shape);
    TluTensor *result = g_new(TluTensor, 1);
    *result = (TluTensor){type, node->shape, count,
                          .data = tlu_scratch_new(count, tlu_type_size(type), error)};
    run->values[node->id] = run->made[node->id] = result;
    Task task = {{NULL, executor->execution.kernel, node, operands, .result = result},
                 .prepared = step->prepared};
    if (!result->data || (count && !evaluate(&task, run->outliers, error)) ||
        (node->type == TLU_INTEGER && !check_magnitudes(result, error)))
        return false;
    for (uint32_t k = 0; k < node->operand_count; k++) {
        const Step *read = step->reads[k] ? &executor->steps[step->reads[k]->id] : NULL;
        if (read && read->last_reader == node->id && !read->is_wanted)
            g_clear_pointer(&run->made[step->reads[k]->id], free_tensor);
    }
    return true;
}

static bool blame(const TluNetNode *node, GError **error) {
    if (*node->layer && !g_str_equal(node->layer, node->name))
        g_prefix_error(error, "tensor '%s': ", node->name);
    return tlu_net_blame(node, error);
}

bool tlu_executor_trace(const TluExecutor *executor, TluArena *arena, const bool *is_needed,
                        const TluTensor **values, GArray *outliers, GError **error) {
    const TluNet *net = executor->execution.net;
    Run run = {executor, values, tlu_new(arena, TluTensor *, net->nodes->len), outliers,
               outliers->len};
    bool is_done = true;
    for (guint i = 0; is_done && i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        values[i] = values[i] ? values[i] : node->tensor;
        if (values[i] || !executor->steps[i].is_needed || (is_needed && !is_needed[i]))
            continue;
        is_done = run_node(&run, node, error) || blame(node, error);
        values[i] = is_done ? values[i] : NULL;
    }
    for (guint i = 0; i < net->nodes->len; i++)
        if (run.made[i])
            tlu_arena_own(arena, run.made[i], free_tensor);
    return is_done;
}

bool tlu_executor_run(const TluExecutor *executor, TluArena *arena, const TluTensor *const *inputs,
                      const TluTensor **results, GArray *outliers, GError **error) {
    const TluNet *net = executor->execution.net;
    const GPtrArray *wanted = executor->execution.wanted;
    const TluTensor **values = tlu_new(arena, const TluTensor *, net->nodes->len);
    for (guint i = 0; i < net->inputs->len; i++)
        values[((const TluNetNode *)net->inputs->pdata[i])->id] = inputs[i];
    bool is_done = tlu_executor_trace(executor, arena, NULL, values, outliers, error);
    for (guint i = 0; i < wanted->len; i++)
        results[i] = values[((const TluNetNode *)wanted->pdata[i])->id];
    return is_done;
}

bool tlu_executor_apply(const TluExecutor *executor, const TluNetNode *node,
                        const TluTensor *const *operands, TluTensor *result, GError **error) {
    TluOutlier ignored;
    Task task = {{NULL, executor->execution.kernel, node, operands, .result = result},
                 executor->steps[node->id].prepared,
                 &ignored,
                 result->count};
    return !result->count || evaluate_part(&task, 0, error);
}
