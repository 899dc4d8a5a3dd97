#include "verify/witness/aim.h"

#include "src/kernel/blocks.h"

static TluBlocks *blocks_of(TluArena *arena, const TluTensor *value, const TluField *ceiling) {
    const TluTensor *parts[] = {value, ceiling};
    TluField nothing = {TLU_FLOAT64, value->shape, .count = value->count};
    return tlu_blocks_new(arena, tlu_arena_copy(arena, parts, 2, sizeof *parts), 2,
                          tlu_arena_copy(arena, &nothing, 1, sizeof nothing), 0, value->count);
}

TluAim tlu_aim_best(const TluGoal *goal, const TluTensor *value, const TluField *ceiling) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluAim aim = {.score = TLU_NO_SCORE};
    double least = ceiling ? tlu_field_fold(fmax, ceiling) : 0;
    for (TluBlocks *it = blocks_of(arena, value, ceiling); tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++) {
            double x = it->in[0][i], score = tlu_goal_score(goal, x, x);
            if (score > aim.score && !isnan(x) && it->in[1][i] >= least)
                aim = (TluAim){score, it->first + i, .gap = CLAMP(x, goal->lo, goal->hi) - x};
        }
    return aim;
}

// An element near a border has padding among its terms, and so less room than its bounds say.
static bool is_central(const TluShape *shape, const TluShape *varying, int64_t element) {
    for (int axis = shape->rank; axis-- > 0; element /= shape->dims[axis]) {
        int64_t extent = shape->dims[axis], place = element % extent;
        if (varying->dims[axis] == 1 && MIN(place, extent - 1 - place) < extent / 3)
            return false;
    }
    return true;
}

int64_t tlu_aim_likeliest(const TluGoal *goal, const TluTensor *value, const TluField *ceiling,
                          GRand *random) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluShape varying =
        tlu_shape_align(&tlu_tensor_compact(arena, ceiling)->shape, value->shape.rank);
    double most = -INFINITY;
    int64_t likeliest = 0;
    for (TluBlocks *it = blocks_of(arena, value, ceiling); tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++) {
            double promise = tlu_goal_score(goal, it->in[0][i], it->in[0][i]) +
                             (isinf(it->in[1][i]) ? 0 : it->in[1][i]);
            promise += random ? fabs(promise) * g_rand_double(random) / 4 : 0;
            if (promise > most && (random || is_central(&value->shape, &varying, it->first + i))) {
                most = promise;
                likeliest = it->first + i;
            }
        }
    return likeliest;
}

static int64_t row_length(const TluShape *shape) {
    int axis = shape->rank - 1;
    while (axis > 0 && shape->dims[axis] == 1)
        axis--;
    return axis < 0 ? 1 : shape->dims[axis];
}

static int64_t top_of(const double *row, int64_t length, int64_t left_out) {
    int64_t top = -1;
    for (int64_t i = 0; i < length; i++)
        top = i != left_out && (top < 0 || row[i] > row[top]) ? i : top;
    return top;
}

TluAim tlu_aim_apart(const TluTensor *value, const TluTensor *exact) {
    int64_t length = row_length(&value->shape);
    g_autofree double *own = g_new(double, (size_t)length + 1),
                      *right = g_new(double, (size_t)length + 1);
    TluAim aim = {.score = TLU_NO_SCORE};
    for (int64_t first = 0; length > 1 && first < value->count; first += length) {
        tlu_tensor_read(value, first, 1, length, own);
        tlu_tensor_read(exact, first, 1, length, right);
        int64_t top = top_of(right, length, -1), rival = top_of(own, length, top);
        double lead = right[top] - right[rival], lag = own[rival] - own[top];
        double score =
            top_of(own, length, -1) == top ? MIN(lead, lag) : MAX(MIN(lead, lag), TLU_BY_A_TIE);
        if (score > aim.score)
            aim = (TluAim){score, first + top, first + rival, (lag - lead) / 2};
    }
    return aim;
}

int64_t tlu_top_of_row(const TluTensor *value, int64_t element) {
    int64_t length = row_length(&value->shape);
    g_autofree double *row = g_new(double, (size_t)length);
    tlu_tensor_read(value, element - element % length, 1, length, row);
    return top_of(row, length, -1);
}
