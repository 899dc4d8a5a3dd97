#include "src/ops/extents.h"

#include <string.h>

static const TluShape *shape_of(const TluNode *node, uint32_t input) {
    static const TluShape UNKNOWN = {.rank = TLU_UNKNOWN};
    const TluValue *value = tlu_node_input(node, input);
    return value ? &value->shape : &UNKNOWN;
}

// The result's axis starts at 1, and broadcasts with each that is copied to it.
static bool copy(TluExtents *extents, const TluNode *node, uint32_t input, int from, int to) {
    TluShape own = {1, {extents->shape.dims[to]}}, other = {1, {shape_of(node, input)->dims[from]}};
    extents->copies[extents->count++] = (TluCopiedAxis){input, from, to};
    bool fits = tlu_shape_broadcast(&own, &other);
    extents->shape.dims[to] = own.dims[0];
    return fits;
}

static bool describe_recurrent(const TluNode *node, uint32_t output, TluExtents *extents) {
    enum { X, R = 2, LENGTHS = 4, FIRST_H, FIRST_C };
    const TluShape *x = shape_of(node, X), *r = shape_of(node, R);
    bool is_batch_first = tlu_node_int(node, "layout", 0);
    if (x->rank != 3 || r->rank != 3)
        return false;
    int64_t steps = x->dims[is_batch_first], ways = r->dims[0], hidden = r->dims[2];
    if (is_batch_first)
        extents->shape =
            output ? (TluShape){3, {1, ways, hidden}} : (TluShape){4, {1, steps, ways, hidden}};
    else
        extents->shape =
            output ? (TluShape){3, {ways, 1, hidden}} : (TluShape){4, {steps, ways, 1, hidden}};
    extents->batches[LENGTHS] = TLU_AXIS(0);
    extents->batches[FIRST_H] = extents->batches[FIRST_C] = TLU_AXIS(!is_batch_first);
    return copy(extents, node, X, !is_batch_first, is_batch_first ? 0 : extents->shape.rank - 2);
}

static bool describe_attention(const TluNode *node, uint32_t output, TluExtents *extents) {
    enum { QUERIES, KEYS, VALUES, MASK };
    const TluShape *queries = shape_of(node, QUERIES), *values = shape_of(node, VALUES);
    int64_t heads = tlu_node_int(node, "q_num_heads", 0),
            shared = tlu_node_int(node, "kv_num_heads", 0);
    int last = queries->rank - 1;
    if (values->rank != queries->rank || (last != 3 && (last != 2 || shared < 1)))
        return false;
    for (uint32_t i = KEYS; i < TLU_MAX_DESCRIBED_INPUTS; i++)
        extents->batches[i] = i != MASK || shape_of(node, MASK)->rank == 4 ? TLU_AXIS(0) : 0;
    extents->shape = output ? tlu_shape_filled(4, TLU_UNKNOWN) : *queries;
    extents->shape.dims[0] = 1;
    if (!output)
        extents->shape.dims[last] =
            last == 3 || values->dims[2] < 0
                ? values->dims[last]
                : tlu_shape_count(&(TluShape){2, {values->dims[2] / shared, heads}});
    return copy(extents, node, QUERIES, 0, 0);
}

static bool describe_grid_sample(const TluNode *node, TluExtents *extents) {
    const TluShape *x = shape_of(node, 0), *grid = shape_of(node, 1);
    if (x->rank < 3 || grid->rank != x->rank)
        return false;
    extents->shape = tlu_shape_filled(x->rank, 1);
    bool fits = copy(extents, node, 0, 0, 0) && copy(extents, node, 1, 0, 0) &&
                copy(extents, node, 0, 1, 1);
    for (int axis = 2; axis < x->rank; axis++)
        fits = fits && copy(extents, node, 1, axis - 1, axis);
    return fits;
}

// A letter for each of `rank` axes. Those of an ellipsis are digits, which count down to 0.
static bool label_axes(const char *term, int rank, GString *labels) {
    const char *dots = strstr(term, "...");
    int hidden = rank - (int)strlen(term) + (dots ? 3 : 0);
    if (rank < 0 || rank > TLU_MAX_RANK || (dots ? hidden < 0 : hidden != 0))
        return false;
    for (; *term; term += term == dots ? 3 : 1)
        for (int left = term == dots ? hidden : 1; left-- > 0;)
            g_string_append_c(labels, (char)(term == dots ? '0' + left : *term));
    return true;
}

// With no arrow, the result has the ellipsis and then the letters that occur once, in order.
static bool label_result(const char *given, const char *all, GString *labels) {
    g_autoptr(GString) term = g_string_new(given ? given : "...");
    int hidden = 0;
    while (hidden < TLU_MAX_RANK && strchr(all, '0' + hidden))
        hidden++;
    for (char label = 'A'; !given && label <= 'z'; label++)
        if (strchr(all, label) && strchr(all, label) == strrchr(all, label))
            g_string_append_c(term, label);
    return label_axes(term->str, (int)term->len + (strstr(term->str, "...") ? hidden - 3 : 0),
                      labels);
}

static bool describe_einsum(const TluNode *node, TluExtents *extents) {
    g_autoptr(GString) equation = g_string_new(tlu_node_text(node, "equation", "")),
                       all = g_string_new(NULL), result = g_string_new(NULL);
    g_string_replace(equation, " ", "", 0);
    g_auto(GStrv) sides = g_strsplit(equation->str, "->", 2);
    g_auto(GStrv) terms = g_strsplit(sides[0] ? sides[0] : "", ",", -1);
    bool fits = sides[0] && node->input_count <= TLU_MAX_DESCRIBED_INPUTS &&
                g_strv_length(terms) == node->input_count;
    for (uint32_t i = 0; fits && i < node->input_count; i++)
        fits = label_axes(terms[i], shape_of(node, i)->rank, all);
    if (!fits || !label_result(sides[1], all->str, result))
        return false;
    extents->shape = tlu_shape_filled((int)result->len, 1);
    const char *label = all->str;
    for (uint32_t i = 0; i < node->input_count; i++)
        for (int axis = 0; axis < shape_of(node, i)->rank; axis++) {
            const char *kept = strchr(result->str, *label++);
            fits = fits && (!kept || copy(extents, node, i, axis, (int)(kept - result->str)));
        }
    return fits;
}

bool tlu_extents_of(const TluNode *node, uint32_t output, TluExtents *extents) {
    static const char *const RECURRENT[] = {"GRU", "LSTM", "RNN", NULL};
    *extents = (TluExtents){0};
    if (g_strv_contains(RECURRENT, node->op_type))
        return describe_recurrent(node, output, extents);
    if (g_str_equal(node->op_type, "Attention"))
        return describe_attention(node, output, extents);
    if (g_str_equal(node->op_type, "GridSample"))
        return !output && describe_grid_sample(node, extents);
    return g_str_equal(node->op_type, "Einsum") && !output && describe_einsum(node, extents);
}
