// Expands Einsum into MatMuls with layout ops around them.
#include "src/lower/fixed/composites.h"
#include "src/ops/extents.h"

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

const TluOp TLU_CONTRACTION_OPS[] = {
    TLU_DIALECT("Einsum", 1, TLU_VARIADIC, "equation:s", expand_einsum),
    {0},
};
