// The model's own nodes that can be run: Softmax, LogSoftmax, ArgMax, ArgMin, a TopK of one, and
// GatherElements.
#include "src/exec/kernels.h"
#include "src/exec/parallel.h"
#include "src/graph/walk.h"

// In float64, and rounded once.
static void softmax(double *x, int64_t count, bool takes_log, TluPrecision precision) {
    double most = -INFINITY, total = 0;
    for (int64_t i = 0; i < count; i++)
        most = fmax(most, x[i]);
    for (int64_t i = 0; i < count; i++)
        total += exp(x[i] - most);
    double log_total = log(total);
    for (int64_t i = 0; i < count; i++)
        x[i] = tlu_round(takes_log ? x[i] - most - log_total : exp(x[i] - most) / total, precision);
}

// Returns -1 if there is a NaN, since runtimes disagree on what is then the extreme.
static int64_t find_extreme(const double *x, int64_t count, const TluNetNode *head) {
    double sign = head->variant == TLU_OPAQUE_ARG_MAX ? 1 : -1;
    int64_t best = 0;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(x[i]))
            return -1;
        if (sign * x[i] > sign * x[best] || (x[i] == x[best] && head->opaque->takes_last))
            best = i;
    }
    return count ? best : -1;
}

static bool evaluate_head(TluEvaluating *at, GError **error) {
    const TluNetNode *node = at->node;
    const TluNetNode *head = node->variant == TLU_OPAQUE_RESULT ? node->operands[0] : node;
    const TluTensor *x = at->operands[0];
    int first = __builtin_ctzll((uint64_t)head->opaque->axes);
    int end = 64 - __builtin_clzll((uint64_t)head->opaque->axes);
    int64_t count = tlu_shape_span(&x->shape, first, end);
    int64_t inner = tlu_shape_span(&x->shape, end, x->shape.rank);
    int64_t lines = tlu_shape_span(&x->shape, 0, first) * inner;
    bool is_softmax = head->variant <= TLU_OPAQUE_LOG_SOFTMAX;
    bool gives_index = !is_softmax && node->opaque->outputs == 1;
    if (at->result->count != (is_softmax ? x->count : lines) ||
        (gives_index ? node->type != TLU_INT64 : node->type != x->type) ||
        (is_softmax && !tlu_type_is_float(node->type)))
        return tlu_bad_input(error, "its result does not fit its operand");
    g_autofree double *line = tlu_scratch_new(count, sizeof(double), error);
    for (int64_t number = 0; line && number < lines; number++) {
        int64_t start = number / inner * count * inner + number % inner;
        tlu_tensor_read(x, start, inner, count, line);
        if (is_softmax) {
            softmax(line, count, head->variant == TLU_OPAQUE_LOG_SOFTMAX,
                    tlu_type_precision(node->type));
            for (int64_t i = 0; i < count; i++)
                tlu_tensor_write(at->result, start + i * inner, 1, &line[i]);
            continue;
        }
        int64_t best = find_extreme(line, count, head);
        if (best < 0)
            return tlu_bad_input(error,
                                 "its extreme is undefined, since '%s' holds a NaN or nothing",
                                 head->operands[0]->name);
        tlu_tensor_write(at->result, number, 1, &(double){gives_index ? (double)best : line[best]});
    }
    return line != NULL;
}

// Each element comes from its own place in x, but along the axis from the place that its index
// gives.
static bool gather_elements(TluEvaluating *at, GError **error) {
    const TluTensor *x = at->operands[0], *indices = at->operands[1];
    int axis = __builtin_ctzll((uint64_t)at->node->opaque->axes);
    bool fits = indices && tlu_type_is_integer(indices->type) &&
                indices->shape.rank == x->shape.rank &&
                tlu_shape_equal(&indices->shape, &at->result->shape) && at->result->type == x->type;
    TluWalk walk = {.shape = at->result->shape};
    int64_t *strides = tlu_walk_add(&walk, &TLU_SCALAR_SHAPE), next = 0;
    for (int k = 0; fits && k < x->shape.rank; k++) {
        strides[k] = k == axis ? 0 : tlu_shape_span(&x->shape, k + 1, x->shape.rank);
        fits = k == axis || walk.shape.dims[k] <= x->shape.dims[k];
    }
    if (!fits)
        return tlu_bad_input(error, "its indices do not fit its data");
    int64_t extent = x->shape.dims[axis],
            inner = tlu_shape_span(&x->shape, axis + 1, x->shape.rank);
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++, next++) {
            int64_t index = tlu_tensor_get_int(indices, next);
            if (index < -extent || index >= extent)
                return tlu_bad_input(error,
                                     "'%s' holds the index %" G_GINT64_FORMAT
                                     ", but the axis has %" G_GINT64_FORMAT " elements",
                                     at->node->operands[1]->name, index, extent);
            tlu_tensor_copy(at->result, next, x,
                            tlu_walk_at(&walk, 0, i) + (index < 0 ? index + extent : index) * inner,
                            1);
        }
    return true;
}

static bool evaluate(G_GNUC_UNUSED const void *prepared, TluEvaluating *at, GError **error) {
    return (at->node->variant == TLU_OPAQUE_GATHER_ELEMENTS ? gather_elements
                                                            : evaluate_head)(at, error);
}

const TluOpKernel TLU_OPAQUE_KERNEL = {NULL, evaluate};
