#include "src/ops/extents.h"

#include "src/ops/operand.h"

// Each axis of the result starts with extent 1, and is broadcast with every axis copied to it.
static bool copy(TluExtents *extents, const TluNode *node, uint32_t input, int from, int to) {
    TluShape own = {1, {extents->shape.dims[to]}},
             other = {1, {tlu_operand_shape(node, input)->dims[from]}};
    extents->copies[extents->count++] = (TluCopiedAxis){input, from, to};
    bool fits = tlu_shape_broadcast(&own, &other);
    extents->shape.dims[to] = own.dims[0];
    return fits;
}

static bool describe_recurrent(const TluNode *node, uint32_t output, TluExtents *extents) {
    enum { X, R = 2, LENGTHS = 4, FIRST_H, FIRST_C };
    const TluShape *x = tlu_operand_shape(node, X), *r = tlu_operand_shape(node, R);
    bool is_batch_first = tlu_node_int(node, "layout", 0);
    if (x->rank != 3 || r->rank != 3)
        return false;
    int64_t length = x->dims[is_batch_first], directions = r->dims[0], hidden = r->dims[2];
    if (is_batch_first)
        extents->shape = output ? (TluShape){3, {1, directions, hidden}}
                                : (TluShape){4, {1, length, directions, hidden}};
    else
        extents->shape = output ? (TluShape){3, {directions, 1, hidden}}
                                : (TluShape){4, {length, directions, 1, hidden}};
    extents->batches[LENGTHS] = TLU_AXIS(0);
    extents->batches[FIRST_H] = extents->batches[FIRST_C] = TLU_AXIS(!is_batch_first);
    return copy(extents, node, X, !is_batch_first, is_batch_first ? 0 : extents->shape.rank - 2);
}

static bool describe_attention(const TluNode *node, uint32_t output, TluExtents *extents) {
    enum { QUERIES, KEYS, VALUES, MASK };
    const TluShape *queries = tlu_operand_shape(node, QUERIES),
                   *values = tlu_operand_shape(node, VALUES);
    int64_t heads = tlu_node_int(node, "q_num_heads", 0),
            shared = tlu_node_int(node, "kv_num_heads", 0);
    int last = queries->rank - 1;
    if (values->rank != queries->rank || (last != 3 && (last != 2 || shared < 1)))
        return false;
    for (uint32_t i = KEYS; i < TLU_MAX_DESCRIBED_INPUTS; i++)
        extents->batches[i] =
            i != MASK || tlu_operand_shape(node, MASK)->rank == 4 ? TLU_AXIS(0) : 0;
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
    const TluShape *x = tlu_operand_shape(node, 0), *grid = tlu_operand_shape(node, 1);
    if (x->rank < 3 || grid->rank != x->rank)
        return false;
    extents->shape = tlu_shape_filled(x->rank, 1);
    bool fits = copy(extents, node, 0, 0, 0) && copy(extents, node, 1, 0, 0) &&
                copy(extents, node, 0, 1, 1);
    for (int axis = 2; axis < x->rank; axis++)
        fits = fits && copy(extents, node, 1, axis - 1, axis);
    return fits;
}

static bool label_axes(TluEinsumTerm *term, const char *text, int rank) {
    const char *dots = strstr(text, "...");
    int hidden = rank - (int)strlen(text) + (dots ? 3 : 0), count = 0;
    if (rank < 0 || rank > TLU_MAX_RANK || (dots ? hidden < 0 : hidden != 0))
        return false;
    for (; *text; text += text == dots ? 3 : 1) {
        if (text != dots && !g_ascii_isalpha(*text))
            return false;
        for (int left = text == dots ? hidden : 1; left-- > 0;)
            term->labels[count++] = (char)(text == dots ? '0' + left : *text);
    }
    return true;
}

// With no arrow, the result has the ellipsis and then the letters that occur once, in order.
static bool label_result(TluEinsumTerm *result, const char *given, const char *all) {
    g_autoptr(GString) text = g_string_new(given ? given : "...");
    int hidden = 0;
    while (hidden < TLU_MAX_RANK && strchr(all, '0' + hidden))
        hidden++;
    for (char label = 'A'; !given && label <= 'z'; label++)
        if (strchr(all, label) && strchr(all, label) == strrchr(all, label))
            g_string_append_c(text, label);
    return label_axes(result, text->str,
                      (int)text->len + (strstr(text->str, "...") ? hidden - 3 : 0));
}

bool tlu_einsum_parse(const TluNode *node, TluEinsumTerm *terms, GString *all) {
    g_autoptr(GString) equation = g_string_new(tlu_node_text(node, "equation", ""));
    g_string_replace(equation, " ", "", 0);
    g_auto(GStrv) sides = g_strsplit(equation->str, "->", 2);
    g_auto(GStrv) parts = g_strsplit(sides[0] ? sides[0] : "", ",", -1);
    if (!sides[0] || g_strv_length(parts) != node->input_count)
        return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        terms[i].value = node->inputs[i];
        if (!label_axes(&terms[i], parts[i], tlu_operand_shape(node, i)->rank))
            return false;
        g_string_append(all, terms[i].labels);
    }
    return label_result(&terms[node->input_count], sides[1], all->str);
}

static bool describe_einsum(const TluNode *node, TluExtents *extents) {
    TluEinsumTerm terms[TLU_MAX_DESCRIBED_INPUTS + 1] = {0};
    g_autoptr(GString) all = g_string_new(NULL);
    if (node->input_count > TLU_MAX_DESCRIBED_INPUTS || !tlu_einsum_parse(node, terms, all))
        return false;
    const char *result = terms[node->input_count].labels;
    extents->shape = tlu_shape_filled((int)strlen(result), 1);
    for (uint32_t i = 0; i < node->input_count; i++)
        for (int axis = 0; terms[i].labels[axis]; axis++) {
            const char *kept = strchr(result, terms[i].labels[axis]);
            if (kept && !copy(extents, node, i, axis, (int)(kept - result)))
                return false;
        }
    return true;
}

bool tlu_extents_of(const TluNode *node, uint32_t output, TluExtents *extents) {
    *extents = (TluExtents){0};
    if (TLU_IS_ONE_OF(node->op_type, "GRU", "LSTM", "RNN"))
        return describe_recurrent(node, output, extents);
    if (g_str_equal(node->op_type, "Attention"))
        return describe_attention(node, output, extents);
    if (g_str_equal(node->op_type, "GridSample"))
        return !output && describe_grid_sample(node, extents);
    return g_str_equal(node->op_type, "Einsum") && !output && describe_einsum(node, extents);
}
