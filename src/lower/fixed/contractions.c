// Einsum and Attention, as layout ops around MatMuls.
#include <float.h>
#include <math.h>
#include <string.h>

#include "src/lower/fixed/composites.h"
#include "src/ops/fold.h"

// An operand of an Einsum, with a letter for each axis. Those of an ellipsis count down to '0'.
typedef struct {
    TluValue *value;
    char labels[TLU_MAX_RANK + 1];
} Term;

typedef struct {
    char text[2 * TLU_MAX_RANK + 1];
} Labels;

// Those of `labels` that are among `others`, or that are not.
static Labels sift(const char *labels, const char *others, bool is_among) {
    Labels kept = {0};
    for (size_t count = 0; *labels; labels++)
        if ((strchr(others, *labels) != NULL) == is_among)
            kept.text[count++] = *labels;
    return kept;
}

static int64_t extent_of(const Term *term, char label) {
    return term->value->shape.dims[strchr(term->labels, label) - term->labels];
}

static bool label_axes(Term *term, const char *text, int rank) {
    const char *dots = strstr(text, "...");
    int hidden = rank - (int)strlen(text) + (dots ? 3 : 0), count = 0;
    if (rank > TLU_MAX_RANK || (dots ? hidden < 0 : hidden != 0))
        return false;
    for (; *text; text += text == dots ? 3 : 1) {
        if (text != dots && (!g_ascii_isalpha(*text) || strchr(text + 1, *text)))
            return false;
        for (int left = text == dots ? hidden : 1; left-- > 0;)
            term->labels[count++] = (char)(text == dots ? '0' + left : *text);
    }
    return true;
}

// Sums over the axes that `order` lacks, and puts the others in that order.
static Term arranged(TluSplice *splice, Term term, const char *order) {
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
    Term result = {
        summed ? tlu_splice_reduced(splice, "ReduceSum", term.value, summed) : term.value, ""};
    result.value = rank ? tlu_splice_permuted(splice, result.value, perm, rank)
                        : tlu_splice_op(splice, "Identity", result.value);
    result.value = summed ? tlu_splice_shaped(splice, result.value, shape) : result.value;
    g_strlcpy(result.labels, order, sizeof result.labels);
    return result;
}

static int64_t span_of(const Term *term, const char *labels) {
    int64_t span = 1;
    for (; *labels; labels++)
        span *= extent_of(term, *labels);
    return span;
}

// A matrix for each of `batch`. Its free side takes what is left, so that a symbolic dimension
// there stays free.
static TluValue *as_matrices(TluSplice *splice, Term term, const char *batch, const char *own,
                             const char *summed, bool is_left) {
    g_autofree char *order =
        g_strconcat(batch, is_left ? own : summed, is_left ? summed : own, NULL);
    TluShape shape = tlu_shape_filled((int)strlen(batch) + 2, 0);
    shape.dims[shape.rank - 1 - is_left] = -1;
    shape.dims[shape.rank - 2 + is_left] = span_of(&term, summed);
    return tlu_splice_shaped(splice, arranged(splice, term, order).value, shape);
}

// Keeps the axes that `needed` names.
static Term contracted(TluSplice *splice, Term a, Term b, const char *needed) {
    Labels shared = sift(a.labels, b.labels, true);
    Labels batch = sift(shared.text, needed, true), summed = sift(shared.text, needed, false);
    Labels left = sift(sift(a.labels, b.labels, false).text, needed, true);
    Labels right = sift(sift(b.labels, a.labels, false).text, needed, true);
    Term product = {0};
    int batches = (int)strlen(batch.text);
    int rank = g_snprintf(product.labels, sizeof product.labels, "%s%s%s", batch.text, left.text,
                          right.text);
    if (MAX(rank, batches + 2) > TLU_MAX_RANK)
        tlu_splice_fail(splice, TLU_UNSUPPORTED, "a product in it has too many axes");
    for (const char *label = summed.text; *label; label++)
        if (extent_of(&a, *label) != extent_of(&b, *label))
            tlu_splice_fail(splice, TLU_UNSUPPORTED, "it sums over an axis that is broadcast");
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

// With no arrow it has an ellipsis, and then the letters that occur once, in order.
static bool label_result(Term *result, const char *given, const char *all) {
    g_autoptr(GString) text = g_string_new(given ? given : "...");
    for (char label = 'A'; !given && label <= 'z'; label++)
        if (strchr(all, label) && strchr(all, label) == strrchr(all, label))
            g_string_append_c(text, label);
    int hidden = (int)strlen(sift("0123456789", all, true).text);
    return label_axes(result, text->str,
                      (int)text->len + (strstr(text->str, "...") ? hidden - 3 : 0)) &&
           !*sift(result->labels, all, false).text;
}

// Fills a term for each input, and then one for the result. Appends the inputs' labels to `all`.
static bool read_equation(const TluNode *node, Term *terms, GString *all) {
    g_autoptr(GString) equation = g_string_new(tlu_node_text(node, "equation", ""));
    g_string_replace(equation, " ", "", 0);
    g_auto(GStrv) sides = g_strsplit(equation->str, "->", 2);
    g_auto(GStrv) parts = g_strsplit(sides[0] ? sides[0] : "", ",", -1);
    if (g_strv_length(parts) != node->input_count)
        return false;
    for (uint32_t k = 0; k < node->input_count; k++) {
        terms[k].value = node->inputs[k];
        if (!node->inputs[k] || tlu_shape_count(&node->inputs[k]->shape) <= 0 ||
            !label_axes(&terms[k], parts[k], node->inputs[k]->shape.rank))
            return false;
        g_string_append(all, terms[k].labels);
    }
    return label_result(&terms[node->input_count], sides[1], all->str);
}

static bool expand_einsum(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = {.graph = graph, .origin = node};
    g_autofree Term *terms = g_new0(Term, node->input_count + 1);
    g_autoptr(GString) needed = g_string_new(NULL);
    if (!read_equation(node, terms, needed))
        return tlu_unsupported(
            error,
            "its equation takes a diagonal, or does not fit what is known of its inputs' shapes");
    const char *wanted = terms[node->input_count].labels;
    Term product = terms[0];
    g_string_erase(g_string_append(needed, wanted), 0, (gssize)strlen(product.labels));
    for (uint32_t k = 1; k < node->input_count && !splice.error; k++) {
        g_string_erase(needed, 0, (gssize)strlen(terms[k].labels));
        product = contracted(&splice, product, terms[k], needed->str);
    }
    return tlu_splice_end(&splice, splice.error ? NULL : arranged(&splice, product, wanted).value,
                          error);
}

static const int64_t SWAP_HEADS[] = {0, 2, 1, 3};

// As [batch, heads, sequence, width], with each head repeated to make `wanted`, unless that is 0.
static TluValue *by_heads(TluSplice *splice, TluValue *x, const char *attribute, int64_t wanted) {
    int64_t heads = tlu_node_int(splice->origin, attribute, 0);
    if (x->shape.rank == 3 && heads > 0)
        x = tlu_splice_permuted(
            splice, tlu_splice_shaped(splice, x, (TluShape){4, {0, 0, heads, -1}}), SWAP_HEADS, 4);
    heads = x->shape.dims[1];
    if (x->shape.rank != 4 || tlu_shape_count(&x->shape) <= 0 || wanted % heads)
        tlu_splice_fail(splice, TLU_UNSUPPORTED, "the heads of '%s' are unknown, or do not fit",
                        x->name);
    if (splice->error || !wanted || wanted == heads)
        return x;
    TluValue *sources = tlu_splice_count(splice, 0, wanted);
    for (int64_t i = 0; i < sources->tensor->count; i++)
        ((int64_t *)sources->tensor->data)[i] = i * heads / wanted;
    return tlu_splice(splice, (TluStencil){"Gather", TLU_INPUTS(x, sources),
                                           TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", 1))});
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
        tlu_splice_fail(splice, TLU_UNSUPPORTED, "the length of its mask '%s' is unknown",
                        mask->name);
    if (splice->error || !rank || mask->shape.dims[rank - 1] >= keys)
        return mask;
    int64_t pads[2 * TLU_MAX_RANK] = {0};
    pads[2 * rank - 1] = keys - mask->shape.dims[rank - 1];
    if (mask->type != TLU_BOOL && !tlu_type_is_float(mask->type))
        tlu_splice_fail(splice, TLU_UNSUPPORTED,
                        "its mask '%s' is short, and its type has no minus infinity to pad it with",
                        mask->name);
    return tlu_splice_op(
        splice, "Pad", mask, tlu_splice_list(splice, pads, 2 * rank),
        tlu_splice_number(splice, mask->type, mask->type == TLU_BOOL ? 0 : -INFINITY));
}

// For each query, whether its masks leave it any key. onnxruntime takes a type's least number for
// minus infinity, and a mask that varies can hold no less than TLU_MASK_AS for either.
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

// Gives a query with no key weights of 0. The nodes that follow keep the names that they would have
// without these, since sites are named after them.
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

static bool expand_attention(TluGraph *graph, TluNode *node, GError **error) {
    enum { QUERIES, KEYS, VALUES, MASK };
    TluSplice splice = {.graph = graph, .origin = node};
    tlu_splice_expect_one_output(&splice);
    for (uint32_t k = MASK + 1; k < node->input_count; k++)
        if (node->inputs[k])
            tlu_splice_fail(&splice, TLU_UNSUPPORTED,
                            "it keeps a cache, in '%s'; export it without one",
                            node->inputs[k]->name);
    TluValue *queries = by_heads(&splice, node->inputs[QUERIES], "q_num_heads", 0);
    TluValue *keys = by_heads(&splice, node->inputs[KEYS], "kv_num_heads", queries->shape.dims[1]);
    TluValue *values =
        by_heads(&splice, node->inputs[VALUES], "kv_num_heads", queries->shape.dims[1]);
    TluValue *x = tlu_splice_op(&splice, "MatMul", queries,
                                tlu_splice_permuted(&splice, keys, (int64_t[]){0, 1, 3, 2}, 4));
    x = tlu_splice_with(&splice, "Mul", x,
                        tlu_node_float(node, "scale", 1 / sqrtf((float)queries->shape.dims[3])));
    double cap = tlu_node_float(node, "softcap", 0);
    if (cap > 0)
        x = tlu_splice_with(&splice, "Mul",
                            tlu_splice_op(&splice, "Tanh", tlu_splice_with(&splice, "Div", x, cap)),
                            cap);
    x = tlu_splice_op(&splice, "MatMul", attention_weights(&splice, x, tlu_node_input(node, MASK)),
                      values);
    if (node->inputs[QUERIES]->shape.rank == 3)
        x = tlu_splice_shaped(&splice, tlu_splice_permuted(&splice, x, SWAP_HEADS, 4),
                              (TluShape){3, {0, 0, -1}});
    return tlu_splice_end(&splice, x, error);
}

const TluOp TLU_CONTRACTION_OPS[] = {
    TLU_COMPOSITE(
        "Attention", 3, 7,
        "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f softmax_precision:i",
        expand_attention),
    TLU_COMPOSITE("Einsum", 1, TLU_VARIADIC, "equation:s", expand_einsum),
    {0},
};
