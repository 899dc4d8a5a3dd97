// SVDF: each filter makes one feature of the input, remembers its latest ones, and weighs those
// over time. The node's second output is the memory for the next call.
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/rescale.h"

enum { INPUT, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE };

// Of the shape [batch, filters]. The kernel ignores the zero points of the weights and the state.
static TluValue *new_features(TluSplice *splice, TluLiteTensor x, TluLiteTensor weights,
                              float state_scale) {
    TluValue *input = tlu_lite_term(splice, x.value, x.zero);
    TluValue *sum = tlu_splice(
        splice, "Gemm", TLU_INPUTS(input, tlu_lite_term(splice, weights.value, 0)),
        TLU_ATTRIBUTE(tlu_splice_int(splice, "transB", 1)), TLU_INT64, .label = "feature_sum");
    TluRescaling how =
        tlu_lite_rescaling(splice, (double)x.scale * weights.scale / state_scale,
                           (TluLiteTensor){.type = TLU_INT16}, tlu_lite_type_range(TLU_INT16));
    how.label = "feature";
    return tlu_lite_rescale(splice, sum, how);
}

// The memory starts as zeros and only ever takes features, so their bounds hold for any number of
// calls. Those of its type would let most real models wrap.
static TluValue *remember(TluSplice *splice, TluValue *state, TluValue *features, int64_t length) {
    int64_t batch = features->shape.dims[0], filters = features->shape.dims[1];
    const char *premise = tlu_arena_printf(
        splice->graph->arena, "The state '%s' starts as zeros, and only the model writes to it.",
        state->name);
    features = tlu_splice_reshape(splice, features, TLU_LIST(batch, filters, 1));
    state = tlu_stage_within(splice,
                             tlu_splice_reshape(splice, state, TLU_LIST(batch, filters, length)),
                             features, premise, NULL);
    TluValue *starts = tlu_splice_list(splice, TLU_LIST(1)),
             *ends = tlu_splice_list(splice, TLU_LIST(length + 1));
    state = tlu_splice(splice, "Concat", TLU_INPUTS(state, features),
                       TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", 2)));
    return tlu_splice_op(splice, "Slice", state, starts, ends,
                         tlu_splice_list(splice, TLU_LIST(2)));
}

// Each unit sums `rank` filters over time, which is a convolution in groups.
static TluValue *weigh_over_time(TluSplice *splice, TluValue *memory, TluValue *weights,
                                 int64_t rank) {
    int64_t units = weights->shape.dims[0] / rank, batch = memory->shape.dims[0];
    TluValue *bias = tlu_splice_constant(splice, BIAS), *x = tlu_lite_term(splice, memory, 0);
    tlu_lite_require(splice, !bias || bias->type == TLU_INT32, "a bias of int32");
    weights = tlu_lite_term(
        splice, tlu_splice_reshape(splice, weights, TLU_LIST(units, rank, weights->shape.dims[1])),
        0);
    bias = bias ? tlu_lite_term(splice, bias, 0) : NULL;
    TluValue *sum = tlu_splice(splice, "Conv", TLU_INPUTS(x, weights, bias),
                               TLU_ATTRIBUTE(tlu_splice_int(splice, "group", units)), TLU_INT64,
                               .label = "sum");
    return tlu_splice_reshape(splice, sum, TLU_LIST(batch, units));
}

// The kernel applies no activation but the clamp of its output's type.
TluValue *tlu_lite_svdf(TluSplice *splice, const TluNode *node) {
    TluLiteTensor x = tlu_lite_input(splice, INPUT), y = tlu_lite_output_like(splice, x);
    TluLiteTensor features = tlu_lite_input(splice, FEATURE_WEIGHTS),
                  times = tlu_lite_input(splice, TIME_WEIGHTS),
                  state = tlu_lite_input(splice, STATE);
    const TluShape *filters = &times.value->shape;
    int64_t rank = tlu_node_int(node, "rank", 0);
    tlu_lite_require(
        splice,
        x.type == TLU_INT8 && features.type == TLU_INT8 && times.type == TLU_INT16 &&
            state.type == TLU_INT16 && node->output_count == 2,
        "int8 for its input and features, and int16 for its weights over time and its state, which is a variable");
    tlu_lite_require(splice, filters->rank == 2 && rank > 0 && filters->dims[0] % rank == 0,
                     "a rank that divides its filters");
    tlu_lite_require(splice, tlu_node_int(node, "activation", 0) == TLU_LITE_RELU,
                     "a Relu as its fused activation");
    TluValue *latest = new_features(splice, x, features, state.scale);
    TluValue *memory =
        splice->error ? NULL : remember(splice, state.value, latest, filters->dims[1]);
    if (splice->error)
        return NULL;
    TluValue *sum = weigh_over_time(splice, memory, times.value, rank);
    TluValue *next =
        tlu_splice_reshape(splice, memory, state.value->shape.dims, state.value->shape.rank);
    TluValue *result =
        tlu_lite_rescale(splice, sum,
                         tlu_lite_rescaling(splice, (double)state.scale * times.scale / y.scale, y,
                                            tlu_lite_type_range(y.type)));
    if (!splice->error)
        tlu_splice_give(splice, 1, next);
    return result;
}
