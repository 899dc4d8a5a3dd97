// Lowers sums, pools, reductions and the arithmetic of fixed point, and checks any accumulator.
#include <math.h>

#include "src/lower/constant.h"
#include "src/lower/linear.h"
#include "src/ops/footprint.h"

bool tlu_accumulator_check(const TluSource *source, const TluNode *node, GError **error) {
    TluType type = node->outputs[0]->type;
    if (!(tlu_source_reach(source) < TLU_MAX_INTEGER))
        return tlu_unsupported(error, "its sum can pass 2^53; bound its input with --input-range "
                                      "or --ranges");
    if (tlu_source_fits(source, type))
        return true;
    if (tlu_node_float(node, "alpha", 1) != 1 || tlu_node_float(node, "beta", 1) != 1)
        return tlu_unsupported(error, "it scales %s by alpha or beta; use a Mul instead",
                               tlu_type_name(type));
    return tlu_unsupported(error,
                           "its result can leave %s; bound its input with --input-range or "
                           "--ranges",
                           tlu_type_name(type));
}

// Whether each multiple of `scale`, up to `reach` of them, has an exact value in the precision.
static bool holds_multiples(TluPrecision precision, double scale, double reach) {
    int exponent;
    double odd = fabs(frexp(scale, &exponent));
    while (odd != floor(odd))
        odd *= 2;
    return tlu_round(scale, precision) == scale && isfinite(tlu_round(scale * reach, precision)) &&
           odd * reach <= (precision == TLU_F16 ? 0x1p11 : 0x1p8);
}

bool tlu_check_unrounded(const TluNode *node, const TluValue *value, const TluSource *source,
                         GError **error) {
    if ((source->precision != TLU_F16 && source->precision != TLU_BF16) ||
        tlu_node_is_qoperator(node))
        return true;
    double reach =
        fmax(tlu_field_fold(fmax, source->bounds.hi) - tlu_field_fold(fmin, source->zero),
             tlu_field_fold(fmax, source->zero) - tlu_field_fold(fmin, source->bounds.lo));
    bool is_exact = tlu_field_is(source->offset, 0);
    for (int64_t i = 0; is_exact && i < source->scale->count; i++)
        is_exact = holds_multiples(source->precision, tlu_field_values(source->scale)[i], reach);
    return is_exact ||
           tlu_unsupported(
               error,
               "each element of '%s' is rounded to %s, so its sum is no integer; quantize the model with float32 scales",
               value->name, source->precision == TLU_F16 ? "float16" : "bfloat16");
}

static TluNetNode *centred(const TluEmitter *emitter, const TluSource *source) {
    return tlu_emit_offset(emitter, source->x, TLU_ADD_MINUS, source->zero);
}

TluSource *tlu_accumulator_new(const TluEmitter *emitter, const TluNode *node, TluNetNode *x) {
    TluType type = node->outputs[0]->type;
    TluSource *sum = tlu_source_new(emitter, x, NULL);
    sum->is_accumulator = true;
    sum->precision = tlu_type_is_float(type) ? tlu_type_precision(type) : TLU_F64;
    return sum;
}

const TluSource *tlu_source_sum(const TluEmitter *emitter, const TluNode *node) {
    bool subtracts = node->op->role == TLU_ROLE_SUB;
    TluSource *sum = NULL;
    for (uint32_t k = 0; k < node->input_count && (subtracts || node->op->role == TLU_ROLE_ADD);
         k++) {
        const TluSource *term = emitter->sources[node->inputs[k]->id];
        if (!term || term->slack > 0 || !(tlu_source_reach(term) < TLU_MAX_INTEGER) ||
            (sum && !tlu_field_equal(sum->scale, term->scale)) ||
            !tlu_check_unrounded(node, node->inputs[k], term, NULL))
            return NULL;
        if (!sum) {
            sum = tlu_accumulator_new(emitter, node, centred(emitter, term));
            sum->scale = term->scale;
            sum->offset = term->offset;
            continue;
        }
        sum = tlu_source_with(emitter, sum,
                              TLU_EMIT(emitter, tlu_node_like(node->outputs[0], TLU_NET_ADD),
                                       .variant = subtracts ? TLU_ADD_MINUS : TLU_ADD_PLUS,
                                       TLU_OPERANDS(sum->x, centred(emitter, term))));
        sum->offset = tlu_field_combine(emitter->arena, subtracts ? tlu_minus : tlu_plus,
                                        sum->offset, term->offset);
        if (!(tlu_source_reach(sum) < TLU_MAX_INTEGER))
            break;
    }
    return sum;
}

const TluSource *tlu_source_biased(const TluEmitter *emitter, const TluNode *node) {
    if (node->op->role != TLU_ROLE_ADD || node->input_count != 2 ||
        !tlu_type_is_integer(node->outputs[0]->type))
        return NULL;
    const TluValue *x = node->inputs[node->inputs[0]->is_constant],
                   *bias = node->inputs[!node->inputs[0]->is_constant];
    const TluSource *product = emitter->sources[x->id];
    while (tlu_node_keeps_integer(x->producer))
        x = x->producer->inputs[0];
    if (!product || !bias->is_constant || !tlu_node_is_product(x->producer))
        return NULL;
    const TluField *steps = tlu_field_from_tensor(emitter->arena, bias->tensor);
    TluSource *sum = tlu_accumulator_new(
        emitter, node,
        tlu_emit_offset(emitter, tlu_emit_fit(emitter, centred(emitter, product), node->outputs[0]),
                        TLU_ADD_PLUS, steps));
    sum->scale = product->scale;
    sum->offset = product->offset;
    sum->kind = product->kind;
    sum->bias = TLU_BIAS_ACCUMULATOR;
    return sum;
}

const TluSource *tlu_source_exact(const TluEmitter *emitter, const TluNode *node, GError **error) {
    g_autofree TluNetNode **operands = g_new0(TluNetNode *, node->input_count);
    const char *unbounded = NULL;
    for (uint32_t k = 0; k < node->input_count; k++) {
        TluValue *input = node->inputs[k];
        const TluSource *source;
        if (!tlu_source_of(emitter, input, TLU_ALL_AXES, &source, error))
            return NULL;
        TluBounds bounds = source ? source->bounds
                                  : tlu_bounds_between(emitter->arena, tlu_type_min(input->type),
                                                       tlu_type_max(input->type));
        operands[k] =
            source ? source->x : tlu_emit_enter(emitter, tlu_emit_tensor(emitter, input), bounds);
        if (input->is_constant && !node->stage)
            operands[k] = tlu_emit_merged(emitter, operands[k]);
        unbounded = tlu_bounds_reach(bounds) < TLU_MAX_INTEGER ? unbounded : input->name;
    }
    TluNetNode compute = tlu_node_like(node->outputs[0], TLU_NET_COMPUTE);
    compute.program = node->program;
    const TluSource *result = tlu_source_new(
        emitter,
        TLU_EMIT(emitter, compute, .operands = operands, .operand_count = node->input_count),
        node->outputs[0]);
    if (!tlu_arena_check(emitter->arena, error))
        return NULL;
    if (tlu_source_reach(result) < TLU_MAX_INTEGER)
        return result;
    if (unbounded)
        tlu_error_set(error, TLU_UNSUPPORTED,
                      "nothing bounds '%s'; give its range with --input-range or --ranges",
                      unbounded);
    else
        tlu_error_set(
            error, TLU_UNSUPPORTED,
            "its result can be undefined, or pass 2^53 or its type; narrow '%s' with --ranges, or use a lower scale",
            node->inputs[node->inputs[0]->is_constant]->name);
    return NULL;
}

static bool check_window(const TluNode *node, const TluFootprint *window, const TluSource *input,
                         GError **error) {
    int rank = MAX(node->inputs[0]->shape.rank, window->output.rank);
    TluRole role = node->op->role;
    TluAxes varying = tlu_field_axes(input->scale, rank) | tlu_field_axes(input->offset, rank);
    if (role == TLU_ROLE_PRODUCT)
        return tlu_unsupported(error, "a product along an axis has no table");
    if (role == TLU_ROLE_MAX || role == TLU_ROLE_MIN) {
        varying |= tlu_field_axes(input->zero, rank);
        if (tlu_field_fold(fmin, input->scale) < 0)
            return tlu_unsupported(error, "the scale of its input is negative");
        if (window->may_miss)
            return tlu_unsupported(error, "one of its windows may hold nothing but padding");
    } else if (!tlu_footprint_check_divisor(node, window, error)) {
        return false;
    } else if (window->padded && !tlu_field_is(input->offset, 0)) {
        return tlu_unsupported(error, "it pads an input that has an offset");
    }
    return !(varying & window->axes) ||
           tlu_unsupported(error, "the scale of its input varies within its window");
}

static TluNetNode *emit_pool(const TluEmitter *emitter, const TluNode *node,
                             const TluFootprint *window, TluReduceVariant variant, TluNetNode *x) {
    TluNetNode pool =
        tlu_node_like(node->outputs[0], window->whole ? TLU_NET_REDUCE : TLU_NET_POOL);
    if (window->whole)
        return TLU_EMIT(emitter, pool, .variant = variant, TLU_OPERANDS(x),
                        TLU_ATTRIBUTES(window->axes));
    return TLU_EMIT(emitter, pool, .variant = variant, TLU_OPERANDS(x), .sliding = &window->sliding,
                    .attribute_count = tlu_sliding_size(window->output.rank - 2));
}

static void drop_axes(TluArena *arena, TluSource *source, int rank, TluAxes axes) {
    const TluField **fields[] = {&source->zero, &source->scale, &source->offset};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        TluShape all = tlu_shape_align(&(*fields[i])->shape, rank);
        TluShape kept = tlu_shape_reduced(&all, axes, false);
        *fields[i] = tlu_tensor_view(arena, *fields[i], &kept);
    }
    source->is_moved = true;
}

// A mean is a sum at a smaller scale.
static TluSource *add_up(const TluEmitter *emitter, const TluNode *node, const TluSource *input,
                         const TluFootprint *window) {
    const TluField *taps = tlu_field_scalar(emitter->arena, (double)window->taps);
    bool is_mean = node->op->role == TLU_ROLE_MEAN;
    TluSource *sum = tlu_accumulator_new(
        emitter, node, emit_pool(emitter, node, window, TLU_REDUCE_SUM, centred(emitter, input)));
    sum->scale =
        is_mean ? tlu_field_combine(emitter->arena, tlu_over, input->scale, taps) : input->scale;
    sum->slack = input->slack * (is_mean ? 1 : (double)window->taps);
    sum->offset =
        is_mean ? input->offset : tlu_field_combine(emitter->arena, tlu_times, input->offset, taps);
    return sum;
}

const TluSource *tlu_source_pool_of(const TluEmitter *emitter, const TluNode *node,
                                    const TluSource *input, const TluFootprint *window,
                                    GError **error) {
    TluRole role = node->op->role;
    bool chooses = role == TLU_ROLE_MAX || role == TLU_ROLE_MIN;
    if (!check_window(node, window, input, error) ||
        !(chooses || tlu_check_unrounded(node, node->inputs[0], input, error)))
        return NULL;
    TluReduceVariant extreme = role == TLU_ROLE_MAX ? TLU_REDUCE_MAX : TLU_REDUCE_MIN;
    TluSource *source =
        chooses
            ? tlu_source_with(emitter, input, emit_pool(emitter, node, window, extreme, input->x))
            : add_up(emitter, node, input, window);
    if (window->output.rank < node->inputs[0]->shape.rank)
        drop_axes(emitter->arena, source, node->inputs[0]->shape.rank, window->axes);
    return source;
}

const TluSource *tlu_source_pool(const TluEmitter *emitter, const TluNode *node, GError **error) {
    const TluSource *input;
    TluFootprint window;
    return tlu_source_of(emitter, node->inputs[0], TLU_ALL_AXES, &input, error) &&
                   tlu_footprint_of(emitter->graph, node, &window, error) &&
                   (input || tlu_refuse_floats(node->inputs[0], error))
               ? tlu_source_pool_of(emitter, node, input, &window, error)
               : NULL;
}
