// Expands Attention, GroupQueryAttention and RotaryEmbedding. Between their parts, a tensor has the
// axes [batch, heads, sequence, width].
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "src/lower/fixed/composites.h"
#include "src/ops/fold.h"

enum { BATCH, HEADS, SEQUENCE, WIDTH };

static const int64_t SWAP_HEADS[] = {0, 2, 1, 3};

// A tensor of three axes has the heads one after another along its last.
static TluValue *by_heads(TluSplice *splice, TluValue *x, int64_t heads) {
    if (x->shape.rank == 3 && heads > 0)
        x = tlu_splice_permuted(
            splice, tlu_splice_shaped(splice, x, (TluShape){4, {0, 0, heads, -1}}), SWAP_HEADS, 4);
    if (x->shape.rank != 4 || tlu_shape_count(&x->shape) <= 0)
        tlu_splice_refuse(splice, "the heads of '%s' are unknown, or do not fit", x->name);
    return x;
}

static TluValue *joined_heads(TluSplice *splice, TluValue *x) {
    return tlu_splice_shaped(splice, tlu_splice_permuted(splice, x, SWAP_HEADS, 4),
                             (TluShape){3, {0, 0, -1}});
}

// Repeats each head of keys or values until there are as many as the queries have.
static TluValue *repeated(TluSplice *splice, TluValue *x, const TluValue *queries) {
    int64_t heads = x->shape.dims[HEADS], wanted = queries->shape.dims[HEADS];
    if (!splice->error && wanted % heads)
        tlu_splice_refuse(splice, "the heads of '%s' are unknown, or do not fit", x->name);
    if (splice->error || wanted == heads)
        return x;
    TluValue *sources = tlu_splice_count(splice, 0, wanted);
    for (int64_t i = 0; i < sources->tensor->count; i++)
        ((int64_t *)sources->tensor->data)[i] = i * heads / wanted;
    return tlu_splice(splice, "Gather", TLU_INPUTS(x, sources),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", HEADS)));
}

// Puts `x` after the cache in input `past`, if there is one, and gives that as output `present`.
static TluValue *cached(TluSplice *splice, TluValue *x, uint32_t past, uint32_t present) {
    const TluNode *node = splice->origin;
    TluValue *cache = tlu_node_input(node, past);
    bool is_given =
        present < node->output_count && node->outputs[present] && node->outputs[present]->is_used;
    if (cache && tlu_shape_count(&cache->shape) != 0)
        x = tlu_splice_along(splice, "Concat", (TluValue *[]){cache, x}, 2, SEQUENCE);
    else if (is_given)
        x = tlu_splice_op(splice, "Identity", x);
    if (!is_given || splice->error)
        return x;
    tlu_splice_give(splice, present, x);
    return node->outputs[present];
}

// Every `stride`-th element along the last axis, from `first` to before `end`.
static TluValue *sliced(TluSplice *splice, TluValue *x, int64_t first, int64_t end,
                        int64_t stride) {
    TluValue *lists[4];
    for (int k = 0; k < 4; k++)
        lists[k] = tlu_splice_count(splice, (int64_t[]){first, end, -1, stride}[k], 1);
    return tlu_splice_op(splice, "Slice", x, lists[0], lists[1], lists[2], lists[3]);
}

// Turns pairs of the first `width` elements of each head: either neighbours, or those that lie
// half of that apart. `angles` has the cosines and the sines, as [batch, sequence, pairs].
static TluValue *rotated(TluSplice *splice, TluValue *x, TluValue *const *angles, int64_t width,
                         bool interleaves) {
    TluValue *turn[2], *halves[2], *terms[2][2];
    int64_t whole = x->shape.dims[WIDTH], pairs = width / 2;
    if (!splice->error && (width < 2 || width % 2 || width > whole || angles[0]->shape.rank != 3))
        tlu_splice_fail(splice, TLU_BAD_INPUT, "its cosines and sines do not fit its heads");
    for (int k = 0; k < 2; k++) {
        turn[k] = tlu_splice_op(splice, "Unsqueeze", sliced(splice, angles[k], 0, pairs, 1),
                                tlu_splice_count(splice, HEADS, 1));
        halves[k] = interleaves ? sliced(splice, x, k, width, 2)
                                : sliced(splice, x, k * pairs, (k + 1) * pairs, 1);
    }
    for (int k = 0; k < 4; k++)
        terms[k / 2][k % 2] = tlu_splice_op(splice, "Mul", halves[k / 2], turn[k % 2]);
    TluValue *parts[3] = {tlu_splice_op(splice, "Sub", terms[0][0], terms[1][1])};
    parts[1] = tlu_splice_op(splice, "Add", terms[0][1], terms[1][0]);
    parts[2] = width < whole ? sliced(splice, x, width, whole, 1) : NULL;
    x = tlu_splice_along(splice, "Concat", parts, 3, WIDTH);
    if (!interleaves || splice->error)
        return x;
    TluValue *places = tlu_splice_count(splice, 0, whole);
    for (int64_t i = 0; i < MIN(width, places->tensor->count); i++)
        ((int64_t *)places->tensor->data)[i] = i / 2 + i % 2 * pairs;
    return tlu_splice_along(splice, "Gather", (TluValue *[]){x, places}, 2, WIDTH);
}

// Reads the rows of the cosines and sines that are the inputs from `first` on, if there are
// positions.
static void find_angles(TluSplice *splice, uint32_t first, TluValue *positions, TluValue **angles) {
    for (uint32_t k = 0; k < 2; k++) {
        angles[k] = tlu_node_input(splice->origin, first + k);
        if (!angles[k])
            tlu_splice_fail(splice, TLU_BAD_INPUT, "its cosines or sines are missing");
        if (positions || splice->error)
            angles[k] = tlu_splice_op(splice, "Gather", angles[k], positions);
    }
}

// onnxruntime's op takes the positions second, and may have only the first of them.
static TluValue *expand_rotary(TluSplice *splice, const TluNode *node) {
    bool is_own = *node->domain;
    TluValue *x = node->inputs[0], *positions = tlu_node_input(node, is_own ? 1 : 3), *angles[2];
    const TluShape *table = &node->inputs[1 + is_own]->shape;
    int64_t heads = tlu_node_int(node, "num_heads", 0),
            width = tlu_node_int(node, "rotary_embedding_dim", 0);
    if (tlu_node_float(node, "scale", 1) != 1 || tlu_node_int(node, "is_packed_batching", 0))
        tlu_splice_refuse(splice, "it has a scale, or packs its batch");
    if (is_own && !heads && x->shape.rank == 3 && table->rank == 2 && table->dims[1] > 0)
        heads = x->shape.dims[2] / (2 * table->dims[1]);
    x = by_heads(splice, x, heads);
    if (is_own && !splice->error && positions->shape.rank < 2)
        positions = tlu_splice_op(
            splice, "Add", positions,
            tlu_splice_shaped(splice, tlu_splice_count(splice, 0, x->shape.dims[SEQUENCE]),
                              (TluShape){2, {1, -1}}));
    find_angles(splice, 1 + is_own, positions, angles);
    x = rotated(splice, x, angles, width ? width : x->shape.dims[WIDTH],
                tlu_node_int(node, "interleaved", 0));
    return node->inputs[0]->shape.rank == 3 ? joined_heads(splice, x) : x;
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

// A causal query sees the `past` keys of the cache, and the new ones up to its own.
static TluValue *attention_weights(TluSplice *splice, TluValue *scores, TluValue *mask,
                                   int64_t past) {
    TluValue *causal = NULL;
    if (mask) {
        mask = full_mask(splice, mask, scores->shape.dims[3]);
        scores = masked(splice, scores, mask);
    }
    if (tlu_node_int(splice->origin, "is_causal", 0)) {
        causal = tlu_splice_triangle(splice, scores, past, false);
        scores = masked(splice, scores, causal);
    }
    TluValue *weights = tlu_splice_softmax(splice, scores, TLU_AXIS(3));
    bool can_hide_all = mask && (mask->type == TLU_BOOL || tlu_type_is_float(mask->type));
    return can_hide_all ? without_empty_rows(splice, weights, mask, causal) : weights;
}

// The values are only counted, so that no mask is made for keys that have none.
static TluValue *scores_of(TluSplice *splice, TluValue *queries, TluValue *keys,
                           const TluValue *values) {
    const TluNode *node = splice->origin;
    if (tlu_extents_disagree(keys->shape.dims[SEQUENCE], values->shape.dims[SEQUENCE]))
        tlu_splice_fail(splice, TLU_BAD_INPUT, "it has %" PRId64 " keys, but %" PRId64 " values",
                        keys->shape.dims[SEQUENCE], values->shape.dims[SEQUENCE]);
    TluValue *x = tlu_splice_op(splice, "MatMul", queries,
                                tlu_splice_permuted(splice, keys, (int64_t[]){0, 1, 3, 2}, 4));
    float usual = 1 / sqrtf((float)queries->shape.dims[WIDTH]);
    double scale = tlu_node_float(node, "scale", usual), cap = tlu_node_float(node, "softcap", 0);
    x = tlu_splice_with(splice, "Mul", x, scale == 0 && *node->domain ? usual : scale);
    if (!(cap > 0))
        return x;
    return tlu_splice_with(
        splice, "Mul", tlu_splice_op(splice, "Tanh", tlu_splice_with(splice, "Div", x, cap)), cap);
}

// Refuses a node that has any input from `inputs` on, or uses any output from `outputs` on.
static void refuse_others(TluSplice *splice, uint32_t inputs, uint32_t outputs) {
    const TluNode *node = splice->origin;
    for (uint32_t k = inputs; k < node->input_count; k++)
        if (node->inputs[k])
            tlu_splice_refuse(splice, "it has the input '%s'; export it without that",
                              node->inputs[k]->name);
    for (uint32_t i = outputs; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->is_used)
            tlu_splice_refuse(splice, "its output '%s' is used", node->outputs[i]->name);
}

static TluValue *expand_attention(TluSplice *splice, const TluNode *node) {
    enum { QUERIES, KEYS, VALUES, MASK, PAST };
    bool takes_cache = splice->graph->allows_rewrites;
    refuse_others(splice, takes_cache ? PAST + 2 : PAST, takes_cache ? 3 : 1);
    TluValue *queries =
                 by_heads(splice, node->inputs[QUERIES], tlu_node_int(node, "q_num_heads", 0)),
             *all[2];
    int64_t past = 0;
    for (uint32_t k = 0; k < 2; k++) {
        TluValue *fresh =
            by_heads(splice, node->inputs[KEYS + k], tlu_node_int(node, "kv_num_heads", 0));
        all[k] = repeated(splice, cached(splice, fresh, PAST + k, 1 + k), queries);
        past = all[k]->shape.dims[SEQUENCE] - fresh->shape.dims[SEQUENCE];
    }
    TluValue *weights = attention_weights(splice, scores_of(splice, queries, all[0], all[1]),
                                          tlu_node_input(node, MASK), past);
    TluValue *x = tlu_splice_op(splice, "MatMul", weights, all[1]);
    return node->inputs[QUERIES]->shape.rank == 3 ? joined_heads(splice, x) : x;
}

enum { GROUPED_PAST = 3, GROUPED_LAST = 5, GROUPED_TOTAL, GROUPED_ANGLES, GROUPED_OTHERS = 9 };

// The queries, keys and values, which may all be packed in the first input.
static void split_grouped(TluSplice *splice, TluValue **parts) {
    const TluNode *node = splice->origin;
    int64_t heads = tlu_node_int(node, "num_heads", 0),
            groups = tlu_node_int(node, "kv_num_heads", 0);
    const TluShape *shape = &node->inputs[0]->shape;
    if (shape->rank != 3 || heads < 1 || groups < 1 || MAX(heads, groups) > INT32_MAX ||
        !node->inputs[1] != !node->inputs[2])
        tlu_splice_refuse(splice, "its heads are unknown, or do not fit");
    for (int64_t k = 0, first = 0; k < 3; k++) {
        int64_t own = k ? groups : heads,
                width = splice->error ? 0 : own * (shape->dims[2] / (heads + 2 * groups));
        parts[k] = by_heads(splice,
                            node->inputs[1] && node->inputs[k]
                                ? node->inputs[k]
                                : sliced(splice, node->inputs[0], first, first + width, 1),
                            own);
        first += width;
    }
}

// Each query sees the keys up to its own position. That is counted back from the last, which the
// model gives at run time. The rotations and the cache take it to be the last that there is room
// for.
static TluValue *grouped_mask(TluSplice *splice, int64_t fresh, int64_t total) {
    TluValue *given = splice->origin->inputs[GROUPED_LAST];
    TluValue *last =
        tlu_splice(splice, .op = &TLU_LENGTH,
                   TLU_INPUTS(given, tlu_splice_number(splice, TLU_INT32, (double)total - 1)),
                   .type = TLU_INT32);
    last = tlu_splice(splice, "Cast",
                      TLU_INPUTS(tlu_splice_shaped(splice, last, (TluShape){4, {0, 1, 1, 1}})),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "to", TLU_INT64)));
    TluValue *back = tlu_splice_shaped(splice, tlu_splice_count(splice, 1 - fresh, fresh),
                                       (TluShape){2, {-1, 1}});
    TluValue *own = tlu_splice_op(splice, "Add", last, back);
    return tlu_splice_op(splice, "LessOrEqual", tlu_splice_count(splice, 0, total), own);
}

static TluValue *expand_grouped(TluSplice *splice, const TluNode *node) {
    TluValue *parts[3], *angles[2];
    if (node->input_count <= GROUPED_TOTAL || !node->inputs[GROUPED_LAST] ||
        !node->inputs[GROUPED_TOTAL])
        return tlu_splice_fail(splice, TLU_BAD_INPUT, "its lengths are missing");
    refuse_others(splice, GROUPED_OTHERS, 3);
    split_grouped(splice, parts);
    const TluShape *cache = tlu_operand_shape(node, GROUPED_PAST);
    int64_t fresh = parts[0]->shape.dims[SEQUENCE],
            past = cache->rank == 4 ? cache->dims[SEQUENCE] : 0;
    int64_t window = tlu_node_int(node, "local_window_size", -1);
    if (tlu_node_int(node, "smooth_softmax", 0) > 0 || (window >= 0 && window < past + fresh))
        return tlu_splice_refuse(
            splice, "it has a smooth Softmax, or a window that is shorter than the sequence");
    TluValue *total = node->inputs[GROUPED_TOTAL];
    if (past < 0 || (total->is_constant && tlu_constant_number(tlu_splice_constant(
                                               splice, GROUPED_TOTAL)) != (double)(past + fresh)))
        return tlu_splice_fail(
            splice, TLU_BAD_INPUT,
            "its total length is not that of its cache and its new tokens together; set all three with --dim");
    if (tlu_node_int(node, "do_rotary", 0)) {
        find_angles(splice, GROUPED_ANGLES,
                    tlu_splice_shaped(splice, tlu_splice_count(splice, past, fresh),
                                      (TluShape){2, {1, -1}}),
                    angles);
        for (int k = 0; k < 2; k++)
            parts[k] = rotated(splice, parts[k], angles, 2 * angles[0]->shape.dims[2],
                               tlu_node_int(node, "rotary_interleaved", 0));
    }
    for (uint32_t k = 1; k < 3; k++)
        parts[k] = repeated(splice, cached(splice, parts[k], GROUPED_PAST + k - 1, k), parts[0]);
    TluValue *scores = scores_of(splice, parts[0], parts[1], parts[2]);
    scores = masked(splice, scores, grouped_mask(splice, fresh, past + fresh));
    return joined_heads(
        splice,
        tlu_splice_op(splice, "MatMul", tlu_splice_softmax(splice, scores, TLU_AXIS(3)), parts[2]));
}

#define ROTATING "interleaved:i num_heads:i rotary_embedding_dim:i"

const TluOp TLU_ATTENTION_OPS[] = {
    TLU_DIALECT(
        "Attention", 3, 7,
        "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f softmax_precision:i",
        expand_attention),
    {0},
};

const TluOp TLU_DECODER_OPS[] = {
    TLU_DIALECT("RotaryEmbedding", 3, 4, ROTATING, expand_rotary),
    TLU_DIALECT("com.microsoft.RotaryEmbedding", 4, 4, ROTATING " is_packed_batching:i scale:f",
                expand_rotary),
    TLU_DIALECT(
        "com.microsoft.GroupQueryAttention", 1, 16,
        "do_rotary:i kv_num_heads:i local_window_size:i num_heads:i rotary_interleaved:i scale:f smooth_softmax:i softcap:f",
        expand_grouped),
    {0},
};
