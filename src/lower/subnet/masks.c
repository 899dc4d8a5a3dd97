#include "src/lower/subnet/masks.h"

#include <float.h>
#include <math.h>

#include "src/lower/subnet/operand.h"
#include "src/lower/trace.h"
#include "src/ops/masks.h"
#include "src/ops/operand.h"

enum { MAX_MASKS = 8, MAX_MOVES = 16 };

// One mask: `count` times -depth is added to each element, or takes its place.
typedef struct {
    TluNetNode *count;
    const TluField *fixed; // the same numbers, if they are constant
    double depth;
} Mask;

static bool is_made_by(const TluMasked *self, const TluValue *value, TluRole role) {
    return !value->is_constant && !self->rows->emitter->sources[value->id] &&
           tlu_node_is(value->producer, TLU_OP_ELEMENTWISE) && value->producer->op->role == role;
}

static double is_huge(double x, G_GNUC_UNUSED double unused) {
    return x <= -TLU_MASK_DEPTH;
}

static double unless_huge(double x, double hidden) {
    return hidden ? 0 : x;
}

static double least_huge(double a, double b) {
    return !is_huge(a, 0) ? b : !is_huge(b, 0) ? a : fmax(a, b);
}

static double differs(double a, double b) {
    return (a != 0) != (b != 0);
}

static Mask constant_mask(const TluMasked *self, const TluField *hidden, double depth) {
    const TluEmitter *emitter = self->rows->emitter;
    return (Mask){tlu_emit_hull(emitter, tlu_emit_constant(emitter, TLU_INTEGER, hidden)), hidden,
                  depth};
}

// The input of a Where that is one huge negative number, or 0 if neither is.
static uint32_t huge_choice(const TluNode *where) {
    return is_huge(tlu_constant_number(where->inputs[2]), 0)   ? 2
           : is_huge(tlu_constant_number(where->inputs[1]), 0) ? 1
                                                               : 0;
}

// The elements for which a Where takes its huge number.
static bool read_condition(const TluMasked *self, const TluNode *where, Mask *mask,
                           GError **error) {
    TluPartition *partition = self->rows->partition;
    const TluEmitter *emitter = self->rows->emitter;
    uint32_t k = huge_choice(where);
    TluValue *condition = where->inputs[0];
    double depth = -tlu_constant_number(where->inputs[k]);
    if (condition->is_constant) {
        const TluField *truths = tlu_field_from_tensor(emitter->arena, condition->tensor);
        *mask = constant_mask(self,
                              tlu_field_combine(emitter->arena, differs, truths,
                                                tlu_field_scalar(emitter->arena, k == 2)),
                              depth);
        return true;
    }
    const TluSource **source = &emitter->sources[condition->id];
    if (!*source && !tlu_trace(partition, condition, source, error))
        return false;
    partition->facts[condition->id].is_anchor = true;
    TluComputation it = tlu_compute_start(emitter);
    TluRef x = tlu_compute_take(&it, (*source)->x);
    x = k == 2 ? tlu_emit2(it.builder, TLU_SUB, tlu_emit_literal(it.builder, 1), x) : x;
    *mask = (Mask){tlu_compute_finish(&it, where->outputs[0], x), NULL, depth};
    return true;
}

// A multiple of a huge number, such as (1 - attention_mask) times the lowest float.
static bool read_multiple(const TluMasked *self, TluValue *value, Mask *mask, GError **error) {
    const TluEmitter *emitter = self->rows->emitter;
    const TluSource *x =
        tlu_subnet_operand(self->rows->partition, value, self->rows->tolerance, error);
    double depth = x ? fabs(*tlu_field_values(x->scale)) : 0;
    x = x && depth >= TLU_MASK_DEPTH ? tlu_source_regrid(emitter, value, x, -depth) : NULL;
    if (x && x->slack == 0)
        *mask = (Mask){x->x, NULL, depth};
    else if (!*error)
        tlu_error_set(error, TLU_UNSUPPORTED,
                      "its mask '%s' is not 0 or a multiple of one huge number; quantize its input",
                      value->name);
    return mask->count != NULL;
}

static bool read_varying(const TluMasked *self, TluValue *value, Mask *mask, GError **error) {
    const TluEmitter *emitter = self->rows->emitter;
    const TluValue *moves[MAX_MOVES];
    int count = 0;
    for (; count < MAX_MOVES && !emitter->sources[value->id] && value->layout &&
           !value->layout->fills;
         value = value->producer->inputs[0])
        moves[count++] = value;
    const TluNode *where = is_made_by(self, value, TLU_ROLE_WHERE) ? value->producer : NULL;
    bool chooses = where && huge_choice(where) &&
                   tlu_constant_number(where->inputs[3 - huge_choice(where)]) == 0;
    if (!(chooses ? read_condition(self, where, mask, error)
                  : read_multiple(self, value, mask, error)))
        return false;
    while (count-- > 0)
        mask->count =
            tlu_source_move(emitter, moves[count], tlu_source_new(emitter, mask->count, NULL))->x;
    return true;
}

static void count_in(TluMasked *self, Mask mask, bool fills) {
    const TluEmitter *emitter = self->rows->emitter;
    self->depth = fmax(self->depth, mask.depth);
    self->shallowest = fmin(self->shallowest, mask.depth);
    self->fills |= fills;
    self->adds |= !fills;
    if (mask.fixed)
        self->fixed = tlu_field_combine(emitter->arena, tlu_plus, self->fixed, mask.fixed);
    else
        self->varying += tlu_bounds_reach(tlu_emitted_bounds(emitter, mask.count, 0));
    TluComputation it = tlu_compute_start(emitter);
    TluRef own = tlu_compute_take(&it, mask.count);
    TluRef before =
        self->count ? tlu_compute_take(&it, self->count) : tlu_emit_literal(it.builder, 0);
    self->count = tlu_compute_finish(&it, self->rows->each,
                                     fills ? tlu_emit_select(it.builder, own, own, before)
                                           : tlu_emit2(it.builder, TLU_ADD, before, own));
}

// What is not huge in a constant, such as a bias for each distance, is added to the scores.
static bool add_constant(TluMasked *self, const TluValue *value, GError **error) {
    const TluEmitter *emitter = self->rows->emitter;
    const TluField *numbers = tlu_field_from_tensor(emitter->arena, value->tensor);
    const TluField *hidden = tlu_field_combine(emitter->arena, is_huge, numbers, numbers);
    const TluField *bias = tlu_field_combine(emitter->arena, unless_huge, numbers, hidden);
    if (!isfinite(tlu_field_fold(tlu_plus, bias)))
        return tlu_unsupported(error, "its mask '%s' holds a NaN or +infinity", value->name);
    self->scores = tlu_source_affine(emitter, self->scores, emitter->unit->tensor, bias);
    self->shallowest = fmin(self->shallowest, -tlu_field_fold(least_huge, numbers));
    count_in(self, constant_mask(self, hidden, -tlu_field_fold(fmin, numbers)), false);
    return true;
}

static bool is_mask(const TluMasked *self, const TluValue *value) {
    TluInterval range = tlu_subnet_range(self->rows->partition, value);
    return is_huge(range.lo, 0) && (value->is_constant || range.hi <= 0);
}

// A mask that is added may itself be a sum of masks.
static bool add_terms(TluMasked *self, TluValue *sum, GError **error) {
    TluValue *pending[MAX_MASKS] = {sum};
    for (int count = 1; count > 0;) {
        TluValue *value = pending[--count];
        const TluNode *node = value->producer;
        Mask mask = {0};
        if (count + 2 <= MAX_MASKS && is_made_by(self, value, TLU_ROLE_ADD) &&
            node->input_count == 2 && is_mask(self, node->inputs[0]) &&
            is_mask(self, node->inputs[1])) {
            pending[count++] = node->inputs[0];
            pending[count++] = node->inputs[1];
        } else if (value->is_constant ? !add_constant(self, value, error)
                                      : !read_varying(self, value, &mask, error)) {
            return false;
        }
        if (mask.count)
            count_in(self, mask, false);
    }
    return true;
}

// The input of the value's node that has the scores, if that node applies a mask. Otherwise -1.
static int scores_input(const TluMasked *self, const TluValue *value) {
    const TluNode *node = value->producer;
    if (is_made_by(self, value, TLU_ROLE_IDENTITY))
        return 0;
    if (is_made_by(self, value, TLU_ROLE_WHERE) && huge_choice(node))
        return node->inputs[3 - huge_choice(node)]->is_constant ? -1 : 3 - (int)huge_choice(node);
    for (int k = 0; k < 2 && is_made_by(self, value, TLU_ROLE_ADD) && node->input_count == 2; k++)
        if (!node->inputs[k]->is_constant && is_mask(self, node->inputs[!k]))
            return k;
    return -1;
}

bool tlu_masks_split(TluMasked *self, GError **error) {
    const TluRowNet *rows = self->rows;
    const TluValue *masked[MAX_MASKS];
    TluValue *x = rows->op->x;
    int count = 0;
    // A LogSoftmax passes the huge numbers on, so no others can stand for them.
    for (; rows->op->kind == TLU_SOFTMAX && count < MAX_MASKS && scores_input(self, x) >= 0;
         x = x->producer->inputs[scores_input(self, x)])
        masked[count++] = x;
    self->fixed = rows->emitter->zero->tensor;
    self->shallowest = INFINITY;
    self->scores = tlu_subnet_operand(rows->partition, x, rows->tolerance / 2, error);
    while (self->scores && count-- > 0) {
        const TluNode *node = masked[count]->producer;
        Mask mask = {0};
        if ((node->op->role == TLU_ROLE_ADD &&
             !add_terms(self, node->inputs[node->inputs[0] == x], error)) ||
            (node->op->role == TLU_ROLE_WHERE && !read_condition(self, node, &mask, error)))
            return false;
        if (mask.count)
            count_in(self, mask, true);
        x = node->outputs[0];
    }
    return self->scores != NULL;
}

// The most masks that can hide the least hidden element of a row.
static double count_over_a_row(const TluMasked *self) {
    TluArena *arena = self->rows->emitter->arena;
    const TluField *fixed = tlu_field_align(arena, self->fixed, self->rows->each->shape.rank);
    return self->varying +
           tlu_field_fold(fmax, tlu_field_reduce(arena, fmin, fixed, self->rows->op->axes));
}

// Where all of a row is hidden, its Softmax is that of what float32 leaves of the scores beside the
// huge number. Mostly that is nothing, and `*left` stays NULL.
static bool find_remains(const TluMasked *self, double reach, const TluSource **left,
                         GError **error) {
    const TluRowNet *rows = self->rows;
    double most = count_over_a_row(self), depth = self->depth;
    bool absorbs = !self->adds || (tlu_round(reach - depth, TLU_F32) == -depth &&
                                   tlu_round(-reach - depth, TLU_F32) == -depth);
    if (most == 0)
        return true;
    if (!(most * depth <= FLT_MAX))
        return tlu_unsupported(
            error,
            "its masks can make a whole row -infinity, where Softmax is undefined; mask with the lowest float, once, or quantize its input");
    if (depth != self->shallowest || rows->each->type != TLU_FLOAT32 ||
        (!absorbs && (self->fills || most > 1)))
        return tlu_unsupported(
            error, "several kinds of mask can hide a whole row; use one, or quantize its input");
    if (absorbs)
        return true;
    double step = tlu_power_below(fmax(rows->tolerance, reach / 0x1p18));
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef sum = tlu_emit_with(builder, TLU_SUB, tlu_emit_input(builder, 0), depth);
    sum = tlu_emit_with(builder, TLU_ADD, tlu_emit_round(builder, sum, TLU_F32), depth);
    TluRowSite site = {"hidden", "scores", "what float32 keeps of a score beside the mask", builder,
                       .result = tlu_emit_nearest(builder, sum, 1 / step)};
    TluNetNode *x = tlu_rows_site_of(rows, &site, self->scores, error);
    if (x)
        *left = tlu_source_in_steps(rows->emitter, rows->each, x, step,
                                    ((double)site.drift + TLU_HALF_STEP) * step);
    return x != NULL;
}

const TluSource *tlu_masks_apply(const TluMasked *self, const TluSource *scores, double cutoff,
                                 GError **error) {
    const TluEmitter *emitter = self->rows->emitter;
    const TluSource *left = NULL;
    if (!self->count)
        return scores;
    TluInterval range = tlu_source_range(emitter->arena, scores);
    double reach = fmax(-range.lo, range.hi) + scores->slack;
    double drop = 4 * reach + cutoff; // rounding to float32 can at most double a score
    if (drop > self->shallowest)
        return tlu_error_set(error, TLU_UNSUPPORTED,
                             "its scores can reach %g, which a mask of %g need not hide", reach,
                             -self->shallowest);
    if (!find_remains(self, reach, &left, error))
        return NULL;
    double step = *tlu_field_values((left ? left : scores)->scale);
    scores = tlu_source_regrid(emitter, self->rows->each, scores, step);
    TluComputation it = tlu_compute_start(emitter);
    TluRef count = tlu_compute_take(&it, self->count);
    TluRef hidden = tlu_emit_with(it.builder, TLU_MUL, count, -ceil(drop / step) - 2);
    hidden = left ? tlu_emit2(it.builder, TLU_ADD, hidden, tlu_compute_take(&it, left->x)) : hidden;
    TluRef x = tlu_emit_select(it.builder, count, hidden, tlu_compute_take(&it, scores->x));
    return tlu_source_in_steps(emitter, self->rows->each,
                               tlu_compute_finish(&it, self->rows->each, x), step,
                               fmax(scores->slack, left ? left->slack : 0));
}
