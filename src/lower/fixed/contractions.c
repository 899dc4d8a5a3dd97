// Expands Einsum and Attention into MatMuls with layout ops around them.
#include <float.h>
#include <math.h>

#include "src/lower/fixed/composites.h"
#include "src/ops/extents.h"
#include "src/ops/fold.h"

typedef struct {
    char text[TLU_MAX_RANK + 1];
} Labels;

// Keeps the labels that are among `others`, or those that are not.
static Labels filter(const char *labels, const char *others, bool is_among) {
    Labels kept = {0};
    for (size_t count = 0; *labels; labels++)
        if ((strchr(others, *labels) != NULL) == is_among)
            kept.text[count++] = *labels;
    return kept;
}

static int64_t extent_of(const TluEinsumTerm *term, char label) {
    return term->value->shape.dims[strchr(term->labels, label) - term->labels];
}

// Sums over the axes that `order` lacks, and puts the others in that order.
static TluEinsumTerm arranged(TluSplice *splice, TluEinsumTerm term, const char *order) {
    int64_t perm[TLU_MAX_RANK];
    TluAxes summed = 0;
    TluShape shape = tlu_shape_filled((int)strlen(order), 0);
    int rank = 0;
    for (const char *label = order; *label; label++)
        perm[rank++] = strchr(term.labels, *label) - term.labels;
    for (int axis = 0; term.labels[axis]; axis++)
        if (!strchr(order, term.labels[axis])) {
            summed |= TLU_AXIS(axis);
            perm[rank++] = axis;
        }
    TluEinsumTerm result = {
        summed ? tlu_splice_reduced(splice, "ReduceSum", term.value, summed) : term.value, ""};
    result.value = rank ? tlu_splice_permuted(splice, result.value, perm, rank)
                        : tlu_splice_op(splice, "Identity", result.value);
    result.value = summed ? tlu_splice_shaped(splice, result.value, shape) : result.value;
    g_strlcpy(result.labels, order, sizeof result.labels);
    return result;
}

static int64_t span_of(const TluEinsumTerm *term, const char *labels) {
    int64_t span = 1;
    for (; *labels; labels++)
        span *= extent_of(term, *labels);
    return span;
}

// Reshapes a term into one matrix for each index of the `batch` labels. The side that is not summed
// has the extent -1, so that a symbolic dimension in it stays symbolic.
static TluValue *as_matrices(TluSplice *splice, TluEinsumTerm term, const char *batch,
                             const char *own, const char *summed, bool is_left) {
    g_autofree char *order =
        g_strconcat(batch, is_left ? own : summed, is_left ? summed : own, NULL);
    TluShape shape = tlu_shape_filled((int)strlen(batch) + 2, 0);
    shape.dims[shape.rank - 1 - is_left] = -1;
    shape.dims[shape.rank - 2 + is_left] = span_of(&term, summed);
    return tlu_splice_shaped(splice, arranged(splice, term, order).value, shape);
}

// Multiplies two terms, and sums over each axis that is not in `needed`.
static TluEinsumTerm contracted(TluSplice *splice, TluEinsumTerm a, TluEinsumTerm b,
                                const char *needed) {
    Labels shared = filter(a.labels, b.labels, true);
    Labels batch = filter(shared.text, needed, true), summed = filter(shared.text, needed, false);
    Labels left = filter(filter(a.labels, b.labels, false).text, needed, true);
    Labels right = filter(filter(b.labels, a.labels, false).text, needed, true);
    TluEinsumTerm product = {0};
    int batches = (int)strlen(batch.text);
    int rank = g_snprintf(product.labels, sizeof product.labels, "%s%s%s", batch.text, left.text,
                          right.text);
    if (MAX(rank, batches + 2) > TLU_MAX_RANK)
        tlu_splice_refuse(splice, "a product in it has too many axes");
    for (const char *label = summed.text; *label; label++)
        if (extent_of(&a, *label) != extent_of(&b, *label))
            tlu_splice_refuse(splice, "it sums over an axis that is broadcast");
    if (splice->error)
        return a;
    TluShape shape = tlu_shape_filled(rank, 0);
    for (int axis = batches; axis < rank; axis++)
        shape.dims[axis] = axis == batches
                               ? -1
                               : extent_of(strchr(left.text, product.labels[axis]) ? &a : &b,
                                           product.labels[axis]);
    TluValue *rows = as_matrices(splice, a, batch.text, left.text, summed.text, true);
    TluValue *columns = as_matrices(splice, b, batch.text, right.text, summed.text, false);
    product.value =
        tlu_splice_shaped(splice, tlu_splice_op(splice, "MatMul", rows, columns), shape);
    return product;
}

// An Einsum can be expanded if no term repeats a label, and the result has no new one.
static bool read_equation(const TluNode *node, TluEinsumTerm *terms, GString *all) {
    bool fits = tlu_einsum_parse(node, terms, all);
    for (uint32_t k = 0; k <= node->input_count; k++) {
        fits &= !terms[k].value || tlu_shape_count(&terms[k].value->shape) > 0;
        for (const char *label = terms[k].labels; *label; label++)
            fits &= !strchr(label + 1, *label) && strchr(all->str, *label);
    }
    return fits;
}

static TluValue *expand_einsum(TluSplice *splice, const TluNode *node) {
    g_autofree TluEinsumTerm *terms = g_new0(TluEinsumTerm, node->input_count + 1);
    g_autoptr(GString) needed = g_string_new(NULL);
    if (!read_equation(node, terms, needed))
        return tlu_splice_refuse(
            splice,
            "its equation takes a diagonal, or does not fit what is known of its inputs' shapes");
    const char *wanted = terms[node->input_count].labels;
    TluEinsumTerm product = terms[0];
    g_string_erase(g_string_append(needed, wanted), 0, (gssize)strlen(product.labels));
    for (uint32_t k = 1; k < node->input_count && !splice->error; k++) {
        g_string_erase(needed, 0, (gssize)strlen(terms[k].labels));
        product = contracted(splice, product, terms[k], needed->str);
    }
    return splice->error ? NULL : arranged(splice, product, wanted).value;
}

static const int64_t SWAP_HEADS[] = {0, 2, 1, 3};

// Arranges `x` as [batch, heads, sequence, width]. Unless `wanted` is 0, it repeats each head until
// there are that many.
static TluValue *by_heads(TluSplice *splice, TluValue *x, const char *attribute, int64_t wanted) {
    int64_t heads = tlu_node_int(splice->origin, attribute, 0);
    if (x->shape.rank == 3 && heads > 0)
        x = tlu_splice_permuted(
            splice, tlu_splice_shaped(splice, x, (TluShape){4, {0, 0, heads, -1}}), SWAP_HEADS, 4);
    heads = x->shape.dims[1];
    if (x->shape.rank != 4 || tlu_shape_count(&x->shape) <= 0 || wanted % heads)
        tlu_splice_refuse(splice, "the heads of '%s' are unknown, or do not fit", x->name);
    if (splice->error || !wanted || wanted == heads)
        return x;
    TluValue *sources = tlu_splice_count(splice, 0, wanted);
    for (int64_t i = 0; i < sources->tensor->count; i++)
        ((int64_t *)sources->tensor->data)[i] = i * heads / wanted;
    return tlu_splice(splice, "Gather", TLU_INPUTS(x, sources),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", 1)));
}

static TluValue *masked(TluSplice *splice, TluValue *scores, TluValue *mask) {
    if (mask->type != TLU_BOOL)
        return tlu_splice_op(splice, "Add", scores, mask);
    return tlu_splice_op(splice, "Where", mask, scores,
                         tlu_splice_number(splice, TLU_FLOAT32, -INFINITY));
}

// A mask that is shorter than the keys hides the rest of them.
static TluValue *full_mask(TluSplice *splice, TluValue *mask, int64_t keys) {
    int rank = mask->shape.rank;
    if (rank < 0 || (rank && mask->shape.dims[rank - 1] < 0))
        tlu_splice_refuse(splice, "the length of its mask '%s' is unknown", mask->name);
    if (splice->error || !rank || mask->shape.dims[rank - 1] >= keys)
        return mask;
    int64_t pads[2 * TLU_MAX_RANK] = {0};
    pads[2 * rank - 1] = keys - mask->shape.dims[rank - 1];
    if (mask->type != TLU_BOOL && !tlu_type_is_float(mask->type))
        tlu_splice_refuse(
            splice, "its mask '%s' is short, and its type has no minus infinity to pad it with",
            mask->name);
    return tlu_splice_op(
        splice, "Pad", mask, tlu_splice_list(splice, pads, 2 * rank),
        tlu_splice_number(splice, mask->type, mask->type == TLU_BOOL ? 0 : -INFINITY));
}

// Whether the masks leave each query any key. onnxruntime treats a type's lowest number as minus
// infinity. In a mask that is computed at run time, both have been raised to TLU_MASK_AS.
static TluValue *has_keys(TluSplice *splice, TluValue *mask, TluValue *causal) {
    double hidden = mask->type == TLU_FLOAT16 ? -65504 : mask->is_constant ? -FLT_MAX : TLU_MASK_AS;
    if (mask->type == TLU_BOOL)
        mask = masked(splice, tlu_splice_number(splice, TLU_FLOAT32, 0), mask);
    if (causal)
        mask = masked(splice, mask, causal);
    TluAxes last = mask->shape.rank > 0 ? TLU_AXIS(mask->shape.rank - 1) : 0;
    return tlu_splice_with(splice, "Greater", tlu_splice_reduced(splice, "ReduceMax", mask, last),
                           hidden);
}

// Sets the weights of a query that has no key to 0. The name counter is restored, so that these
// extra nodes do not change the names of the sites after them.
static TluValue *without_empty_rows(TluSplice *splice, TluValue *weights, TluValue *mask,
                                    TluValue *causal) {
    unsigned made = splice->made;
    TluValue *is_kept = has_keys(splice, mask, causal);
    const TluTensor *known = is_kept->is_constant && !splice->error
                                 ? tlu_fold(splice->graph, is_kept, &splice->error)
                                 : NULL;
    if (!known || memchr(known->data, false, (size_t)known->count))
        weights = tlu_splice_op(splice, "Where", is_kept, weights,
                                tlu_splice_number(splice, TLU_FLOAT32, 0));
    splice->made = made;
    return weights;
}

static TluValue *attention_weights(TluSplice *splice, TluValue *scores, TluValue *mask) {
    TluValue *causal = NULL;
    if (mask) {
        mask = full_mask(splice, mask, scores->shape.dims[3]);
        scores = masked(splice, scores, mask);
    }
    if (tlu_node_int(splice->origin, "is_causal", 0)) {
        causal = tlu_splice_triangle(splice, scores, 0, false);
        scores = masked(splice, scores, causal);
    }
    TluValue *weights = tlu_splice_softmax(splice, scores, TLU_AXIS(3));
    bool can_hide_all = mask && (mask->type == TLU_BOOL || tlu_type_is_float(mask->type));
    return can_hide_all ? without_empty_rows(splice, weights, mask, causal) : weights;
}

static TluValue *expand_attention(TluSplice *splice, const TluNode *node) {
    enum { QUERIES, KEYS, VALUES, MASK };
    tlu_splice_expect_one_output(splice);
    for (uint32_t k = MASK + 1; k < node->input_count; k++)
        if (node->inputs[k])
            tlu_splice_refuse(splice, "it keeps a cache, in '%s'; export it without one",
                              node->inputs[k]->name);
    TluValue *queries = by_heads(splice, node->inputs[QUERIES], "q_num_heads", 0);
    TluValue *keys = by_heads(splice, node->inputs[KEYS], "kv_num_heads", queries->shape.dims[1]);
    TluValue *values =
        by_heads(splice, node->inputs[VALUES], "kv_num_heads", queries->shape.dims[1]);
    TluValue *x = tlu_splice_op(splice, "MatMul", queries,
                                tlu_splice_permuted(splice, keys, (int64_t[]){0, 1, 3, 2}, 4));
    x = tlu_splice_with(splice, "Mul", x,
                        tlu_node_float(node, "scale", 1 / sqrtf((float)queries->shape.dims[3])));
    double cap = tlu_node_float(node, "softcap", 0);
    if (cap > 0)
        x = tlu_splice_with(splice, "Mul",
                            tlu_splice_op(splice, "Tanh", tlu_splice_with(splice, "Div", x, cap)),
                            cap);
    x = tlu_splice_op(splice, "MatMul", attention_weights(splice, x, tlu_node_input(node, MASK)),
                      values);
    if (node->inputs[QUERIES]->shape.rank == 3)
        x = tlu_splice_shaped(splice, tlu_splice_permuted(splice, x, SWAP_HEADS, 4),
                              (TluShape){3, {0, 0, -1}});
    return x;
}

const TluOp TLU_CONTRACTION_OPS[] = {
    TLU_DIALECT(
        "Attention", 3, 7,
        "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f softmax_precision:i",
        expand_attention),
    TLU_DIALECT("Einsum", 1, TLU_VARIADIC, "equation:s", expand_einsum),
    {0},
};
