// Sums, pools and reductions, and what all accumulators share.
#include <math.h>

#include "src/lower/constant.h"
#include "src/lower/linear.h"
#include "src/ops/footprint.h"

bool tlu_accumulator_check(const TluSource *source, const TluNode *node, GError **error) {
    TluType type = node->outputs[0]->type;
    if (!(tlu_source_reach(source) < TLU_MAX_INTEGER))
        return tlu_unsupported(error, "its sum can pass 2^53; bound its input with --input-range "
                                      "or --ranges");
    return tlu_source_fits(source, type) ||
           tlu_unsupported(error,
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
    double reach = fmax(tlu_field_fold(fmax, source->hi) - tlu_field_fold(fmin, source->zero),
                        tlu_field_fold(fmax, source->zero) - tlu_field_fold(fmin, source->lo));
    bool is_exact = tlu_field_is(source->offset, 0);
    for (int64_t i = 0; is_exact && i < source->scale->count; i++)
        is_exact = holds_multiples(source->precision, tlu_field_values(source->scale)[i], reach);
    return is_exact ||
           tlu_unsupported(
               error,
               "each element of '%s' is rounded to %s, so its sum is no integer; quantize the model with float32 scales",
               value->name, source->precision == TLU_F16 ? "float16" : "bfloat16");
}

TluSource *tlu_accumulator_start(TluArena *arena, const TluSource *source, const TluNode *node) {
    TluType type = node->outputs[0]->type;
    TluSource *result = tlu_source_integer(
        arena, NULL, tlu_field_combine(arena, tlu_minus, source->lo, source->zero),
        tlu_field_combine(arena, tlu_minus, source->hi, source->zero));
    result->is_accumulator = true;
    result->scale = source->scale;
    result->offset = source->offset;
    result->precision = tlu_type_is_float(type) ? tlu_type_precision(type) : TLU_F64;
    return result;
}

void tlu_accumulator_unbound(TluArena *arena, TluSource *source) {
    source->lo = tlu_field_scalar(arena, -INFINITY);
    source->hi = tlu_field_scalar(arena, INFINITY);
}

void tlu_accumulator_pad(TluArena *arena, TluSource *source) {
    source->lo = tlu_field_combine(arena, fmin, source->lo, tlu_field_scalar(arena, 0));
    source->hi = tlu_field_combine(arena, fmax, source->hi, tlu_field_scalar(arena, 0));
}

const TluField *tlu_field_total(TluArena *arena, const TluField *field, TluAxes axes,
                                double count) {
    for (int axis = 0; axis < field->shape.rank; axis++)
        count /= axes & TLU_AXIS(axis) ? (double)field->shape.dims[axis] : 1;
    return tlu_field_combine(arena, tlu_times, tlu_field_reduce(arena, tlu_plus, field, axes),
                             tlu_field_scalar(arena, count));
}

const TluSource *tlu_source_sum(const TluRanges *ranges, const TluNode *node) {
    TluArena *arena = ranges->arena;
    bool subtracts = node->op->role == TLU_ROLE_SUB;
    TluCombine combine = subtracts ? tlu_minus : tlu_plus;
    TluSource *sum = NULL;
    for (uint32_t k = 0; k < node->input_count && (subtracts || node->op->role == TLU_ROLE_ADD);
         k++) {
        const TluSource *input = ranges->sources[node->inputs[k]->id];
        if (!input || !(tlu_source_reach(input) < TLU_MAX_INTEGER) ||
            (sum && !tlu_field_equal(sum->scale, input->scale)) ||
            !tlu_check_unrounded(node, node->inputs[k], input, NULL))
            return NULL;
        TluSource *term = tlu_accumulator_start(arena, input, node);
        if (!sum) {
            sum = term;
            continue;
        }
        sum->lo = tlu_field_combine(arena, combine, sum->lo, subtracts ? term->hi : term->lo);
        sum->hi = tlu_field_combine(arena, combine, sum->hi, subtracts ? term->lo : term->hi);
        sum->offset = tlu_field_combine(arena, combine, sum->offset, term->offset);
        if (!(tlu_source_reach(sum) < TLU_MAX_INTEGER))
            break;
    }
    return sum;
}

const TluSource *tlu_source_biased(const TluRanges *ranges, const TluNode *node) {
    if (node->op->role != TLU_ROLE_ADD || node->input_count != 2 ||
        !tlu_type_is_integer(node->outputs[0]->type))
        return NULL;
    const TluValue *x = node->inputs[node->inputs[0]->is_constant],
                   *bias = node->inputs[!node->inputs[0]->is_constant];
    const TluSource *product = ranges->sources[x->id];
    while (tlu_node_keeps_integer(x->producer))
        x = x->producer->inputs[0];
    if (!product || !bias->is_constant || !tlu_node_is(x->producer, TLU_OP_LINEAR) ||
        x->producer->op->role >= TLU_ROLE_SUM)
        return NULL;
    TluSource *sum = tlu_accumulator_start(ranges->arena, product, node);
    sum->kind = product->kind;
    sum->bias = TLU_BIAS_ACCUMULATOR;
    sum->bias_steps = tlu_field_from_tensor(ranges->arena, bias->tensor);
    sum->lo = tlu_field_combine(ranges->arena, tlu_plus, sum->lo, sum->bias_steps);
    sum->hi = tlu_field_combine(ranges->arena, tlu_plus, sum->hi, sum->bias_steps);
    return sum;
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

static TluSource *choose(TluArena *arena, const TluSource *input, int rank, TluAxes axes) {
    TluSource *source = tlu_source_copy(arena, input);
    source->lo = tlu_field_reduce(arena, fmin, tlu_field_align(arena, input->lo, rank), axes);
    source->hi = tlu_field_reduce(arena, fmax, tlu_field_align(arena, input->hi, rank), axes);
    return source;
}

static TluSource *add_up(TluArena *arena, const TluNode *node, const TluSource *input, int rank,
                         const TluFootprint *window) {
    const TluField *taps = tlu_field_scalar(arena, (double)window->taps);
    TluSource *source = choose(arena, tlu_accumulator_start(arena, input, node), rank,
                               window->whole ? 0 : window->axes);
    if (window->padded)
        tlu_accumulator_pad(arena, source);
    source->lo = tlu_field_total(arena, source->lo, window->axes, (double)window->taps);
    source->hi = tlu_field_total(arena, source->hi, window->axes, (double)window->taps);
    if (!(tlu_source_reach(input) * (double)window->taps < TLU_MAX_INTEGER / 2))
        tlu_accumulator_unbound(arena, source);
    if (node->op->role == TLU_ROLE_MEAN)
        source->scale = tlu_field_combine(arena, tlu_over, source->scale, taps);
    else
        source->offset = tlu_field_combine(arena, tlu_times, source->offset, taps);
    return source;
}

static void drop_axes(TluArena *arena, TluSource *source, int rank, TluAxes axes) {
    const TluField **fields[] = {&source->lo, &source->hi, &source->zero, &source->scale,
                                 &source->offset};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        TluShape all = tlu_shape_align(&(*fields[i])->shape, rank), kept = {0};
        for (int axis = 0; axis < rank; axis++)
            if (!(axes & TLU_AXIS(axis)))
                kept.dims[kept.rank++] = all.dims[axis];
        *fields[i] = tlu_tensor_view(arena, *fields[i], &kept);
    }
    source->is_moved = true;
}

static bool pool(const TluRanges *ranges, const TluNode *node, TluSource **source, GError **error) {
    const TluSource *input;
    TluFootprint window;
    if (!tlu_source_of(ranges, node->inputs[0], 0, &input, error) ||
        !tlu_footprint_of(ranges->graph, node, &window, error))
        return false;
    if (!input)
        return tlu_refuse_floats(node->inputs[0], error);
    if (!check_window(node, &window, input, error))
        return false;
    int rank = MAX(node->inputs[0]->shape.rank, window.output.rank);
    bool chooses = node->op->role == TLU_ROLE_MAX || node->op->role == TLU_ROLE_MIN;
    if (!chooses && !tlu_check_unrounded(node, node->inputs[0], input, error))
        return false;
    *source = chooses ? choose(ranges->arena, input, rank, window.axes)
                      : add_up(ranges->arena, node, input, rank, &window);
    if (window.output.rank < rank)
        drop_axes(ranges->arena, *source, rank, window.axes);
    return true;
}

const TluSource *tlu_source_pool(const TluRanges *ranges, const TluNode *node, GError **error) {
    TluSource *source;
    return pool(ranges, node, &source, error) ? source : NULL;
}
