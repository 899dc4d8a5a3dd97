#include "src/lower/bundle.h"

#include "src/tables/plan.h"

enum { MAX_MOVING = 32 };

// A bundle as it was in an earlier frame. A place is an element's row-major number in `shape`.
struct TluBatch {
    TluBundle bundle;
    TluShape shape;
};

static const TluField **new_list(TluArena *arena, uint32_t count) {
    return tlu_new(arena, const TluField *, count);
}

void tlu_bundle_add(TluArena *arena, TluBundle *bundle, const TluField *const *fields,
                    uint32_t count) {
    if (!count)
        return;
    const TluField **moving = new_list(arena, bundle->moving_count + count);
    for (uint32_t i = 0; i < bundle->moving_count + count; i++)
        moving[i] = i < bundle->moving_count ? bundle->moving[i] : fields[i - bundle->moving_count];
    bundle->moving = moving;
    bundle->moving_count += count;
    bundle->count += count;
}

static TluBundle pack(TluArena *arena, TluBundle bundle) {
    TluBatch batch = {bundle, TLU_SCALAR_SHAPE};
    for (uint32_t i = 0; i < bundle.moving_count; i++)
        if (!tlu_shape_broadcast(&batch.shape, &bundle.moving[i]->shape))
            return bundle;
    if ((uint64_t)tlu_shape_count(&batch.shape) > TLU_MAX_CELLS)
        return bundle;
    const TluField *places = tlu_tensor_new(arena, TLU_FLOAT64, &batch.shape);
    for (int64_t i = 0; i < places->count; i++)
        tlu_field_values(places)[i] = (double)i;
    return (TluBundle){tlu_arena_copy(arena, &places, 1, sizeof(TluField *)), 1, bundle.count,
                       tlu_arena_copy(arena, &batch, 1, sizeof batch)};
}

bool tlu_bundle_move(TluArena *arena, TluBundle *bundle, TluRestate restate, const void *how) {
    TluBundle moved = bundle->moving_count > MAX_MOVING ? pack(arena, *bundle) : *bundle;
    const TluField **moving = new_list(arena, moved.moving_count);
    for (uint32_t i = 0; i < moved.moving_count; i++)
        if (!(moving[i] = restate(arena, moved.moving[i], how)))
            return false;
    moved.moving = moving;
    *bundle = moved;
    return true;
}

static const TluField *take_places(TluArena *arena, const TluField *field, const TluShape *shape,
                                   const TluField *places) {
    const TluField *whole = tlu_tensor_expand(arena, field, shape);
    TluField *taken = tlu_tensor_new(arena, TLU_FLOAT64, &places->shape);
    bool has_memory = tlu_arena_check(arena, NULL);
    for (int64_t i = 0; has_memory && i < taken->count; i++)
        tlu_field_values(taken)[i] = tlu_field_values(whole)[(int64_t)tlu_field_values(places)[i]];
    return tlu_tensor_compact(arena, taken);
}

TluBundle tlu_bundle_unpack(TluArena *arena, TluBundle bundle) {
    if (!bundle.batch)
        return bundle;
    const TluField **all = new_list(arena, bundle.count), *places = NULL;
    const TluShape *shape = NULL;
    for (const TluBundle *part = &bundle;; part = &part->batch->bundle) {
        const TluField *earlier = NULL;
        for (uint32_t i = 0; i < part->moving_count; i++) {
            const TluField *field =
                places ? take_places(arena, part->moving[i], shape, places) : part->moving[i];
            if (i == 0 && part->batch)
                earlier = field;
            else
                all[part->count - part->moving_count + i] = field;
        }
        if (!part->batch)
            return (TluBundle){all, bundle.count, bundle.count, NULL};
        places = earlier;
        shape = &part->batch->shape;
    }
}

static bool have_same_moving(const TluBundle *a, const TluBundle *b) {
    bool is_equal = a->moving_count == b->moving_count;
    for (uint32_t i = 0; is_equal && i < a->moving_count; i++)
        is_equal = tlu_field_equal(a->moving[i], b->moving[i]);
    return is_equal;
}

// Two copies of a bundle may each have packed the same fields since they parted.
bool tlu_bundle_equal(const TluBundle *a, const TluBundle *b) {
    if (!have_same_moving(a, b))
        return false;
    if (a->batch == b->batch || !a->batch || !b->batch)
        return a->batch == b->batch;
    return a->batch->bundle.batch == b->batch->bundle.batch &&
           have_same_moving(&a->batch->bundle, &b->batch->bundle);
}
