#include "verify/witness/candidate.h"

#include "verify/witness/tokens.h"

// Numbers are kept unrounded, so that steps smaller than an integer add up. A one-hot input is kept
// as the place of each row's 1.
typedef struct {
    const TluInputSpace *space;
    int64_t count, width; // of a one-hot row, or else 1
    double *x, *lo, *hi, *velocity;
    const double *start; // of tokens
} Part;

struct TluCandidate {
    const TluSearcher *searcher;
    GRand *random;
    Part *parts, *end;
};

static bool is_number(const Part *part) {
    return part->space->kind <= TLU_WHOLE_INPUT;
}

static void read_part(const Part *part, const TluTensor *tensor) {
    if (part->space->kind != TLU_ONE_HOT_INPUT) {
        tlu_tensor_read(tensor, 0, 1, part->count, part->x);
        return;
    }
    for (int64_t i = 0; i < tensor->count; i++)
        if (tlu_tensor_get(tensor, i) != 0)
            part->x[i / part->width] = (double)(i % part->width);
}

// The furthest value of the type that lies at most `reach` from x, which may be negative.
static double within(const TluInputSpace *space, double x, double reach) {
    double end = tlu_input_round(space, x + reach), excess = fabs(end - x) - fabs(reach);
    while (fabs(end - x) > fabs(reach)) {
        end = tlu_input_round(space, x + copysign(fmax(fabs(reach) - excess, 0), reach));
        excess *= 2;
    }
    return end;
}

static void place_numbers(const TluCandidate *self, const Part *part, bool has_start) {
    const TluInputSpace *space = part->space;
    double radius = self->searcher->problem.radius;
    for (int64_t i = 0; i < part->count; i++) {
        double x = has_start && !isnan(part->x[i]) ? CLAMP(part->x[i], space->lo, space->hi)
                                                   : space->first;
        part->lo[i] = isinf(radius) ? MIN(x, space->first)
                                    : MAX(MIN(x, space->first), within(space, x, -radius));
        part->hi[i] = isinf(radius) ? MAX(x, space->last)
                                    : MIN(MAX(x, space->last), within(space, x, radius));
        part->x[i] =
            has_start ? x : x + (space->last - x) * g_rand_double_range(self->random, 0.25, 0.75);
    }
}

static void place_tokens(const TluCandidate *self, TluArena *arena, Part *part, bool has_start) {
    TluRange ids = tlu_token_ids(part->space);
    for (int64_t i = 0; i < part->count; i++)
        part->x[i] = has_start ? CLAMP(part->x[i], (double)ids.lo, (double)ids.hi)
                               : (double)tlu_token_pick(ids, self->random);
    part->start = tlu_arena_copy(arena, part->x, (size_t)part->count, sizeof *part->x);
}

TluCandidate *tlu_candidate_new(TluArena *arena, const TluSearcher *searcher,
                                const TluTensor *const *start, GRand *random, GError **error) {
    guint count = searcher->net->inputs->len;
    TluCandidate *self = tlu_new(arena, TluCandidate, 1);
    Part *parts = tlu_new(arena, Part, count);
    *self = (TluCandidate){searcher, random, parts, parts + count};
    for (guint k = 0; k < count; k++) {
        const TluInputSpace *space = &searcher->spaces[k];
        Part *it = &parts[k];
        *it = (Part){space,
                     .width = space->kind == TLU_ONE_HOT_INPUT ? tlu_token_ids(space).hi + 1 : 1};
        it->count = tlu_shape_count(&space->node->shape) / MAX(it->width, 1);
        double **lists[] = {&it->x, &it->lo, &it->hi, &it->velocity};
        for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
            *lists[i] = tlu_arena_try_alloc(arena, (size_t)it->count, sizeof(double));
        if (!tlu_arena_check(arena, error))
            return NULL;
        if (start || space->kind == TLU_STATE_INPUT)
            read_part(it, start ? start[k] : tlu_initial_state(arena, space->node));
        if (is_number(it))
            place_numbers(self, it, start);
        else if (space->kind != TLU_STATE_INPUT)
            place_tokens(self, arena, it, start);
    }
    return self;
}

static const TluTensor *tensor_of(const Part *part, TluArena *arena, const double *x) {
    const TluNetNode *node = part->space->node;
    TluTensor *tensor = tlu_tensor_new(arena, node->type, &node->shape);
    if (tensor->count != part->count * part->width)
        return tensor;
    bool is_one_hot = part->space->kind == TLU_ONE_HOT_INPUT;
    for (int64_t i = 0; is_one_hot && i < part->count; i++)
        tlu_tensor_write(tensor, i * part->width + (int64_t)x[i], 1, &(double){1});
    for (int64_t first = 0; !is_one_hot && first < part->count; first += TLU_BLOCK) {
        double block[TLU_BLOCK];
        int64_t count = MIN(TLU_BLOCK, part->count - first);
        for (int64_t i = 0; i < count; i++)
            block[i] = tlu_input_round(part->space, x[first + i]);
        tlu_tensor_write(tensor, first, count, block);
    }
    return tensor;
}

const TluTensor **tlu_candidate_inputs(const TluCandidate *self, TluArena *arena) {
    const TluTensor **inputs = tlu_new(arena, const TluTensor *, (size_t)(self->end - self->parts));
    for (const Part *it = self->parts; it < self->end; it++)
        inputs[it - self->parts] = tensor_of(it, arena, it->x);
    return inputs;
}

const TluTensor **tlu_candidate_corner(const TluCandidate *self, TluArena *arena, bool is_upper) {
    const TluTensor **inputs = tlu_new(arena, const TluTensor *, (size_t)(self->end - self->parts));
    for (const Part *it = self->parts; it < self->end; it++)
        inputs[it - self->parts] = tensor_of(it, arena,
                                             !is_number(it) ? it->x
                                             : is_upper     ? it->hi
                                                            : it->lo);
    return inputs;
}

void tlu_candidate_set(TluCandidate *self, const TluTensor *const *inputs) {
    for (const Part *it = self->parts; it < self->end; it++)
        read_part(it, inputs[it - self->parts]);
}

static void move(const Part *part, int64_t i, double share) {
    double x = part->x[i] + share * (part->hi[i] - part->lo[i]);
    part->x[i] = MIN(MAX(x, part->lo[i]), part->hi[i]);
}

void tlu_candidate_shake(TluCandidate *self, double share) {
    for (const Part *it = self->parts; it < self->end; it++)
        for (int64_t i = 0; is_number(it) && i < it->count; i++)
            move(it, i, g_rand_double_range(self->random, -share, share));
}

double tlu_candidate_leverage(const TluCandidate *self, TluField *const *gradients) {
    double total = 0;
    for (const Part *it = self->parts; it < self->end; it++) {
        const TluField *gradient = gradients[it->space->node->id];
        for (int64_t i = 0; gradient && is_number(it) && i < it->count; i++) {
            double slope = tlu_field_values(gradient)[i];
            bool has_room = slope > 0 ? it->x[i] < it->hi[i] : it->x[i] > it->lo[i];
            total += has_room ? fabs(slope) * (it->hi[i] - it->lo[i]) : 0;
        }
    }
    return total;
}

// Each gradient counts alike, whatever its size.
static void step_numbers(const Part *part, const double *gradient, const TluStride *stride) {
    double total = 0;
    for (int64_t i = 0; i < part->count; i++)
        total += fabs(gradient[i]);
    if (!isnormal(total))
        return;
    for (int64_t i = 0; i < part->count; i++) {
        double velocity = part->velocity[i] =
            stride->momentum * part->velocity[i] + gradient[i] / total;
        move(part, i, stride->share * ((velocity > 0) - (velocity < 0)));
    }
}

void tlu_candidate_step(TluCandidate *self, const TluStride *stride) {
    for (const Part *it = self->parts; it < self->end; it++) {
        const TluField *gradient = stride->gradients[it->space->node->id];
        if (is_number(it) && gradient)
            step_numbers(it, gradient->data, stride);
        else if (it->start)
            tlu_tokens_substitute(
                &(TluTokens){self->searcher, it->space, it->x, it->start, it->count},
                stride->values, stride->gradients, stride->share, self->random);
    }
}
