#include "src/exec/samples.h"

#include <inttypes.h>

#include "src/exec/parallel.h"

typedef struct {
    const TluExecutor *executor;
    const TluExecution *execution;
    const TluBatches *batches;
    const TluTensor *const *arrays;
    TluProgress *progress;
    GThread *caller; // it alone may report progress
    TluOutcome *outcome;
    TluBreach *breaches; // for each node
    uint64_t points;     // that the sites are given in each sample
    _Atomic int64_t done;
    GMutex lock;
} Job;

TluType tlu_array_type(const TluNetNode *node) {
    if (node->type == TLU_INTEGER)
        return TLU_FLOAT64;
    if (node->type == TLU_BFLOAT16)
        return TLU_FLOAT32;
    bool is_narrow = node->type != TLU_BOOL && tlu_type_size(node->type) == 1;
    return !is_narrow ? node->type : tlu_type_is_signed(node->type) ? TLU_INT8 : TLU_UINT8;
}

// Only some types have values that the node's own lacks, or that float64 does.
static bool check_array(const TluNetNode *input, const TluTensor *array, GError **error) {
    TluType type = input->type;
    if (array->type != tlu_array_type(input))
        return tlu_bad_input(error, "'%s' is of type %s, but the model takes %s", input->name,
                             tlu_type_name(array->type), tlu_type_name(tlu_array_type(input)));
    bool is_integer = tlu_type_is_integer(type);
    bool may_stray =
        type != array->type || type == TLU_BOOL || (is_integer && tlu_type_bits(type) == 64);
    for (int64_t i = 0; may_stray && i < array->count; i++) {
        double x = tlu_tensor_get(array, i);
        if (is_integer && (x < tlu_type_min(type) || x > tlu_type_max(type)))
            return tlu_bad_input(error, "'%s' holds %.0f, but its values must be from %.0f to %.0f",
                                 input->name, x, tlu_type_min(type), tlu_type_max(type));
        if (!is_integer && !isnan(x) && tlu_round(x, tlu_type_precision(type)) != x)
            return tlu_bad_input(error, "'%s' holds %.9g, which is no value of its type, %s",
                                 input->name, x, tlu_type_name(type));
    }
    return true;
}

static TluTensor *tensor_new(TluArena *arena, TluType type, const TluShape *shape, GError **error) {
    TluTensor tensor = {type, *shape, .count = tlu_shape_count(shape)};
    tensor.data =
        tlu_arena_own(arena, tlu_scratch_new(tensor.count, tlu_type_size(type), error), g_free);
    return tensor.data ? tlu_arena_copy(arena, &tensor, 1, sizeof tensor) : NULL;
}

// One broken range breaks the domains after it, so a domain counts only if nothing broke before.
static void count_breaches(Job *job, int64_t sample, const GArray *outliers) {
    g_mutex_lock(&job->lock);
    for (guint i = 0; i < outliers->len; i++) {
        TluOutlier it = g_array_index(outliers, TluOutlier, i);
        TluBreach *breach = &job->breaches[it.node->id];
        if (i && !tlu_outlier_breaks_given(job->execution->net, job->execution->plan, &it))
            continue;
        if (!breach->samples || sample < breach->first_sample)
            *breach = (TluBreach){it, sample, .samples = breach->samples};
        breach->samples++;
    }
    g_mutex_unlock(&job->lock);
}

// A broken range is the likely cause of a failure after it.
static bool blame_sample(const Job *job, TluArena *arena, int64_t sample, const GArray *outliers,
                         GError **error) {
    if (outliers->len) {
        TluBreach breach = {.first = g_array_index(outliers, TluOutlier, 0)};
        tlu_breach_describe(arena, job->execution->net, job->execution->plan, 1, &breach);
        g_prefix_error(error, "%s. After that, ", breach.sentence);
    }
    if (job->outcome->samples > 1)
        g_prefix_error(error, "sample %" PRId64 ": ", sample);
    return false;
}

static bool run_sample(void *data, int64_t sample, GError **error) {
    Job *job = data;
    const GPtrArray *nodes = job->execution->net->inputs, *wanted = job->execution->wanted;
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluTensor **inputs = tlu_new(arena, TluTensor *, nodes->len);
    const TluTensor **results = tlu_new(arena, const TluTensor *, wanted->len);
    GArray *outliers = tlu_arena_array(arena, sizeof(TluOutlier));
    for (guint i = 0; i < nodes->len; i++) {
        const TluNetNode *node = nodes->pdata[i];
        if (!tlu_executor_has(job->executor, node))
            continue;
        if (!(inputs[i] = tensor_new(arena, node->type, &node->shape, error)))
            return false;
        tlu_batches_cut(job->batches, node, sample, job->arrays[i], inputs[i]);
    }
    if (!tlu_executor_run(job->executor, arena, (const TluTensor *const *)inputs, results, outliers,
                          error))
        return blame_sample(job, arena, sample, outliers, error);
    for (guint i = 0; i < wanted->len; i++)
        tlu_batches_paste(job->batches, wanted->pdata[i], sample, results[i],
                          job->outcome->arrays->pdata[i]);
    count_breaches(job, sample, outliers);
    uint64_t done = (uint64_t)++job->done, total = (uint64_t)job->outcome->samples;
    if (job->progress && g_thread_self() == job->caller && done < total)
        job->progress->report(job->progress, "running", done * job->points, total * job->points);
    return true;
}

const TluBatches *tlu_samples_split(TluArena *arena, const TluExecutor *executor,
                                    const TluTensor *const *arrays, GError **error) {
    const TluNet *net = tlu_executor_execution(executor)->net;
    const GPtrArray *wanted = tlu_executor_execution(executor)->wanted;
    const TluShape **shapes = tlu_new(arena, const TluShape *, net->inputs->len);
    bool *is_used = tlu_new(arena, bool, net->nodes->len);
    for (guint i = 0; i < net->nodes->len; i++)
        is_used[i] = tlu_executor_has(executor, tlu_net_node(net, i));
    for (guint i = 0; i < net->inputs->len; i++) {
        if (!check_array(net->inputs->pdata[i], arrays[i], error))
            return NULL;
        shapes[i] = &arrays[i]->shape;
    }
    return tlu_batches_new(arena, net, shapes, is_used, wanted ? wanted : net->inputs, error);
}

static bool make_arrays(TluArena *arena, const Job *job, GError **error) {
    const GPtrArray *wanted = job->execution->wanted;
    for (guint i = 0; i < wanted->len; i++) {
        const TluNetNode *node = wanted->pdata[i];
        TluShape shape;
        TluTensor *array = tlu_batches_shape(job->batches, node, &shape, error)
                               ? tensor_new(arena, tlu_array_type(node), &shape, error)
                               : NULL;
        if (!array)
            return false;
        if (array->count && !job->outcome->samples)
            return tlu_bad_input(error, "a batch is empty, so '%s' cannot be computed", node->name);
        g_ptr_array_add(job->outcome->arrays, array);
    }
    return true;
}

// With enough samples each thread takes whole ones. Otherwise the threads share each op.
static bool run_samples(Job *job, GError **error) {
    int64_t count = job->outcome->samples;
    if (count >= tlu_parallel_threads())
        return tlu_parallel_for(count, run_sample, job, error);
    for (int64_t sample = 0; sample < count; sample++)
        if (!run_sample(job, sample, error))
            return false;
    return true;
}

bool tlu_samples_run(TluArena *arena, const TluExecutor *executor, const TluTensor *const *arrays,
                     TluProgress *progress, TluOutcome *outcome, GError **error) {
    const TluExecution *execution = tlu_executor_execution(executor);
    guint nodes = execution->net->nodes->len;
    Job job = {executor, execution,       NULL,    arrays,
               progress, g_thread_self(), outcome, .breaches = tlu_new(arena, TluBreach, nodes)};
    for (guint i = 0; i < nodes; i++) {
        const TluNetNode *node = tlu_net_node(execution->net, i);
        if (node->op == TLU_NET_SITE && tlu_executor_has(executor, node))
            job.points += (uint64_t)tlu_shape_count(&node->shape);
    }
    job.points = MAX(job.points, 1);

    if (!(job.batches = tlu_samples_split(arena, executor, arrays, error)))
        return false;
    *outcome = (TluOutcome){tlu_batches_pieces(job.batches), tlu_arena_pointers(arena),
                            tlu_arena_array(arena, sizeof(TluBreach))};
    bool is_done = make_arrays(arena, &job, error) && run_samples(&job, error);
    for (TluBreach *it = job.breaches; it < job.breaches + nodes; it++)
        if (it->samples) {
            tlu_breach_describe(arena, execution->net, execution->plan, outcome->samples, it);
            g_array_append_vals(outcome->breaches, it, 1);
        }
    return is_done;
}
