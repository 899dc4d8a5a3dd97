#include "src/lower/subnet/envelope.h"

#include <math.h>

#include "src/forms/fit.h"
#include "src/net/product.h"

enum { MAX_PATH = 64 };

#define SAFELY (1 + 0x1p-24) // covers the rounding of this file's own sums

void tlu_envelope_start(const TluRowNet *rows, TluNetNode *x, TluEnvelope envelope) {
    if (rows->op->axes == TLU_AXIS(x->shape.rank - 1))
        g_hash_table_insert(rows->partition->envelopes, x,
                            tlu_arena_copy(rows->emitter->arena, &envelope, 1, sizeof envelope));
}

static int64_t last_extent(const TluShape *shape) {
    return shape->rank > 0 ? shape->dims[shape->rank - 1] : 1;
}

static bool is_the_same_in_each_row(const TluShape *shape) {
    return tlu_shape_count(shape) == last_extent(shape);
}

// Only an exact site is known to compute its program. In fixed point, the clamp is part of what the
// net is defined to be.
static bool is_exact(const TluPlan *plan, const TluSite *site) {
    TluRange output = tlu_site_output(site);
    return site->program.inputs == 1 &&
           (!site->program.params || is_the_same_in_each_row(&site->cell_shape)) &&
           (plan->settings.fixed.is_on ||
            (!site->rebases && site->options.is_exact && output.hi - output.lo < TLU_MAX_STEPS));
}

// The operand from which each row of the node follows, element by element; or NULL.
static const TluNetNode *row_source(const TluPlan *plan, const TluNetNode *node) {
    const TluNetNode *x = tlu_net_operand(node, 0);
    int last = node->shape.rank - 1, varying = 0;
    switch (node->op) {
    case TLU_NET_ASSUME:
    case TLU_NET_BROADCAST:
    case TLU_NET_RESHAPE: return x;
    case TLU_NET_TRANSPOSE: return node->attributes[last] == last ? x : NULL;
    case TLU_NET_TAKE: return node->take->axis < last && !tlu_net_operand(node, 1) ? x : NULL;
    case TLU_NET_GATHER: return node->attributes[0] < x->shape.rank - 1 ? x : NULL;
    case TLU_NET_SITE:
        return is_exact(plan, tlu_plan_site(plan, (size_t)node->attributes[0])) ? x : NULL;
    case TLU_NET_COMPUTE:
        for (uint32_t k = 0; k < node->operand_count; k++)
            if (!node->operands[k]->tensor || !is_the_same_in_each_row(&node->operands[k]->shape)) {
                x = node->operands[k];
                varying++;
            }
        return varying == 1 && !x->tensor ? x : NULL;
    default: return NULL;
    }
}

static bool is_constant(TluEnvelope x) {
    return x.radius == 0 && x.margin == 0;
}

static TluEnvelope scaled(TluEnvelope x, double factor) {
    return (TluEnvelope){x.kind, x.radius * fabs(factor), x.margin * fabs(factor),
                         x.centre * factor};
}

static TluEnvelope either(TluEnvelope a, TluEnvelope b) {
    return (TluEnvelope){a.kind, fmax(a.radius, b.radius),
                         fmax(a.margin, b.margin + fabs(a.centre - b.centre)), a.centre};
}

// A maximum or a minimum moves no two numbers further apart.
static TluEnvelope apply(TluPrimitive op, TluEnvelope a, TluEnvelope b, TluEnvelope c) {
    switch (op) {
    case TLU_COPY:
    case TLU_AT_LEAST:
    case TLU_AT_MOST:
    case TLU_GUARD: return a;
    case TLU_NEG: return scaled(a, -1);
    case TLU_RINT:
    case TLU_FLOOR:
    case TLU_CEIL:
        return (TluEnvelope){a.kind, a.radius, a.margin + 0.5,
                             a.centre + (op == TLU_CEIL    ? 0.5
                                         : op == TLU_FLOOR ? -0.5
                                                           : 0)};
    case TLU_ADD:
    case TLU_SUB:
        return (TluEnvelope){a.kind, a.radius + b.radius, a.margin + b.margin,
                             tlu_primitive_apply(op, a.centre, b.centre, 0)};
    case TLU_MIN:
    case TLU_MAX:
        return (TluEnvelope){a.kind, fmax(a.radius, b.radius), fmax(a.margin, b.margin),
                             tlu_primitive_apply(op, a.centre, b.centre, 0)};
    case TLU_SELECT: return is_constant(b) ? either(c, b) : either(b, c);
    case TLU_MUL:
        if (is_constant(a) || is_constant(b))
            return is_constant(b) ? scaled(a, b.centre) : scaled(b, a.centre);
        break;
    case TLU_DIV:
        if (is_constant(b))
            return scaled(a, 1 / b.centre);
        break;
    default: break;
    }
    return (TluEnvelope){a.kind, INFINITY, INFINITY, 0};
}

// Float16 is not followed, since it can overflow.
static TluEnvelope rounded(TluEnvelope x, TluPrecision precision) {
    double share = precision <= TLU_F32 ? (precision == TLU_F32 ? 0x1p-23 : 0x1p-48) : INFINITY;
    x.margin += share * (x.margin + fabs(x.centre)) + 0x1p-140;
    x.radius *= 1 + share;
    return isfinite(x.radius + x.margin + x.centre) ? x
                                                    : (TluEnvelope){x.kind, INFINITY, INFINITY, 0};
}

// Room for each instruction of a program.
typedef struct {
    GArray *values, *centres;
} Scratch;

static TluEnvelope run(Scratch scratch, const TluProgram *program, const TluEnvelope *inputs,
                       const double *params) {
    guint room = MAX(program->length, scratch.values->len);
    TluEnvelope *values = (TluEnvelope *)g_array_set_size(scratch.values, room)->data;
    double *centres = (double *)g_array_set_size(scratch.centres, room)->data;
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        TluEnvelope in[3] = {0};
        bool are_constant = it->op != TLU_INPUT;
        for (int k = 0; k < tlu_primitive_arity(it->op); k++)
            are_constant &= is_constant(in[k] = values[it->operands[k]]);
        if (are_constant)
            values[at] = (TluEnvelope){.centre = tlu_instruction_run(it, NULL, params, centres)};
        else if (it->op == TLU_INPUT)
            values[at] = inputs[it->operands[0]];
        else
            values[at] = rounded(apply(it->op, in[0], in[1], in[2]), it->precision);
        centres[at] = values[at].centre;
    }
    return values[program->length - 1];
}

static TluEnvelope pass_through(Scratch scratch, const TluPlan *plan, const TluNetNode *node,
                                int64_t channel, TluEnvelope x) {
    if (node->op == TLU_NET_SITE) {
        const TluSite *site = tlu_plan_site(plan, (size_t)node->attributes[0]);
        return run(scratch, &site->program, &x,
                   tlu_site_params(site, (uint32_t)(channel % site->cell_count)));
    }
    TluEnvelope inputs[3];
    for (uint32_t k = 0; node->op == TLU_NET_COMPUTE && k < node->operand_count; k++) {
        const TluTensor *constant = node->operands[k]->tensor;
        inputs[k] =
            constant ? (TluEnvelope){.centre = tlu_tensor_get(constant, channel % constant->count)}
                     : x;
    }
    return node->op == TLU_NET_COMPUTE ? run(scratch, node->program, inputs, NULL) : x;
}

// The envelope of each term of the product's left operand, less its zero point; or NULL.
static TluEnvelope *find_terms(const TluPartition *partition, const TluNetNode *product,
                               int64_t terms) {
    const TluNetNode *path[MAX_PATH], *x = product->operands[TLU_LEFT];
    const TluTensor *zero = product->operands[TLU_LEFT_ZERO]->tensor;
    const TluEnvelope *start = NULL;
    int length = 0;
    for (; x && length < MAX_PATH && last_extent(&x->shape) == terms &&
           !(start = g_hash_table_lookup(partition->envelopes, x));
         x = row_source(partition->plan, x))
        path[length++] = x;
    if (!start || terms < 1 || !is_the_same_in_each_row(&zero->shape))
        return NULL;
    g_autoptr(TluArena) arena = tlu_arena_new();
    Scratch scratch = {tlu_arena_array(arena, sizeof(TluEnvelope)),
                       tlu_arena_array(arena, sizeof(double))};
    TluEnvelope *envelopes = g_new(TluEnvelope, (size_t)terms);
    for (int64_t i = 0; i < terms; i++) {
        envelopes[i] = *start;
        for (int k = length; k-- > 0;)
            envelopes[i] = pass_through(scratch, partition->plan, path[k], i, envelopes[i]);
        envelopes[i].centre -= tlu_tensor_get(zero, i % zero->count);
        envelopes[i].kind = start->kind;
    }
    return envelopes;
}

// The three numbers of each term that its weights multiply: its centre, its radius and its margin.
static void list_terms(TluArena *arena, const TluEnvelope *terms, TluReduction *moments) {
    TluShape shape = tlu_shape_reduced(&moments->weights->shape, ~moments->axes, true);
    for (int k = 0; k < TLU_MAX_TERMS; k++) {
        TluField *field = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
        for (int64_t i = 0; i < field->count; i++) {
            TluEnvelope x = terms[i];
            double numbers[] = {x.centre, x.radius, x.margin + fabs(x.centre) * (SAFELY - 1)};
            tlu_field_values(field)[i] = numbers[k];
        }
        moments->terms[k] = field;
    }
}

// Bounds each column of constant weights, by the Cauchy-Schwarz inequality.
static bool project(const TluEmitter *emitter, const TluNetNode *product, const TluEnvelope *terms,
                    TluBounds *bounds) {
    TluArena *arena = emitter->arena;
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluNetNode *weights = product->operands[TLU_RIGHT];
    const TluTensor *zero = product->operands[TLU_RIGHT_ZERO]->tensor;
    bool flips = product->attributes[TLU_RIGHT];
    if (!weights->tensor || weights->tensor->shape.rank != 2 ||
        tlu_field_axes(zero, 2) & TLU_AXIS(flips))
        return false;
    TluReduction moments = {TLU_MOMENTS, weights->tensor, TLU_AXIS(flips),
                            .zero =
                                tlu_field_align(scratch, tlu_field_from_tensor(scratch, zero), 2)};
    list_terms(scratch, terms, &moments);
    TluField *sums[TLU_MAX_TERMS];
    tlu_weights_reduce(scratch, emitter->bounds.readers, &moments, weights->is_mapped, sums);
    TluField *lo = tlu_tensor_new(arena, TLU_FLOAT64, &(TluShape){1, {sums[0]->count}}),
             *hi = tlu_tensor_new(arena, TLU_FLOAT64, &lo->shape);
    if (!tlu_arena_check(scratch, NULL) || !tlu_arena_check(arena, NULL))
        return false;
    for (int64_t j = 0; j < hi->count; j++) {
        double centre = tlu_field_values(sums[0])[j];
        double reach = (sqrt(tlu_field_values(sums[1])[j]) + tlu_field_values(sums[2])[j]) * SAFELY;
        tlu_field_values(lo)[j] = isfinite(reach) ? ceil(centre - reach) + 0.0 : -INFINITY;
        tlu_field_values(hi)[j] = isfinite(reach) ? floor(centre + reach) + 0.0 : INFINITY;
    }
    *bounds = (TluBounds){lo, hi};
    return true;
}

// Attention: a row of shares, which need not sum to 1 once they are rounded, times the values.
static bool attend(const TluEmitter *emitter, const TluNetNode *product, const TluEnvelope *terms,
                   TluBounds *bounds) {
    TluArena *arena = emitter->arena;
    TluBounds sides[2];
    for (uint32_t k = TLU_LEFT; k <= TLU_RIGHT; k++)
        sides[k] = tlu_bounds_less(arena, tlu_emitted_bounds(emitter, product->operands[k], 0),
                                   tlu_operand_field(arena, product, TLU_LEFT_ZERO + k));
    int rank = product->operands[TLU_RIGHT]->shape.rank;
    if (rank < 2 || product->operands[TLU_LEFT]->shape.rank < 2 || product->attributes[TLU_RIGHT] ||
        tlu_field_fold(fmin, sides[TLU_LEFT].lo) < 0)
        return false;
    double radius = 0, margin = 0;
    for (int64_t k = 0; k < (int64_t)tlu_product_terms(product); k++) {
        radius = fmax(radius, terms[k].radius);
        margin += terms[k].margin + terms[k].centre;
    }
    const TluField *total = tlu_field_scalar(arena, floor((radius + margin) * SAFELY));
    *bounds = tlu_bounds_combine(
        arena, fmin, fmax, tlu_bounds_merge(arena, sides[TLU_RIGHT], rank, TLU_AXIS(rank - 2)),
        tlu_bounds_between(arena, 0, 0));
    *bounds = tlu_bounds_combine(arena, tlu_times, tlu_times, *bounds, (TluBounds){total, total});
    return isfinite(radius + margin);
}

const TluSource *tlu_envelope_narrow(const TluPartition *partition, const TluValue *like,
                                     const TluSource *sum) {
    const TluEmitter *emitter = &partition->emitter;
    TluArena *arena = emitter->arena;
    const TluNetNode *product = sum->x;
    if (!g_hash_table_size(partition->envelopes) || product->op != TLU_NET_MATMUL ||
        product->attributes[TLU_LEFT] || !(tlu_source_reach(sum) < TLU_MAX_INTEGER))
        return sum;
    g_autofree TluEnvelope *terms =
        find_terms(partition, product, (int64_t)tlu_product_terms(product));
    TluBounds bounds;
    if (!terms || !(terms->kind == TLU_BOUNDS_LENGTH ? project(emitter, product, terms, &bounds)
                                                     : attend(emitter, product, terms, &bounds)))
        return sum;
    const TluField *bias = tlu_operand_field(arena, product, TLU_BIAS);
    bounds = tlu_bounds_combine(arena, tlu_plus, tlu_plus, bounds, (TluBounds){bias, bias});
    bounds = tlu_bounds_combine(arena, fmax, fmin, sum->bounds, bounds);
    if (tlu_field_equal(bounds.lo, sum->bounds.lo) && tlu_field_equal(bounds.hi, sum->bounds.hi))
        return sum;
    return tlu_source_with(emitter, sum, tlu_emit_clamped(emitter, like, sum->x, bounds));
}
