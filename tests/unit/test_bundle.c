// A bundle against a plain list of fields that are each moved at every step.
#include "src/graph/layout.h"
#include "src/lower/bundle.h"
#include "tests/shim/shim.h"

static const TluShape CUBE = {3, {3, 3, 3}};

typedef struct {
    const TluLayout *layout;
    uint64_t *calls;
} Counted;

static const TluField *counted_push(TluArena *arena, const TluField *field, const void *how) {
    const Counted *counted = how;
    ++*counted->calls;
    return tlu_layout_push(arena, counted->layout, field, NULL);
}

static const TluField *random_field(TluArena *arena, GRand *random) {
    TluShape shape = tlu_shape_filled(CUBE.rank, 1);
    shape.dims[g_rand_int_range(random, 0, CUBE.rank)] = 3;
    TluField *field = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    for (int64_t i = 0; i < field->count; i++)
        tlu_field_values(field)[i] = g_rand_double(random);
    return field;
}

// Turns the axes round, and then the elements along one of them.
static const TluLayout *random_layout(TluArena *arena, GRand *random) {
    TluLayout *layout = tlu_layout_new(arena, &CUBE, 2);
    tlu_layout_transpose(layout, g_rand_boolean(random) ? (int[]){1, 2, 0} : (int[]){0, 2, 1});
    tlu_layout_take(layout, g_rand_int_range(random, 0, CUBE.rank), 3, 1, 1, TLU_BORDER_WRAP);
    return layout;
}

TEST(Bundle, GivesWhatAPlainListDoesInLinearlyManyMoves) {
    enum { STEPS = 400 };
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const TluField *plain[STEPS];
    TluBundle bundle = {0};
    uint64_t calls = 0;
    for (int step = 0; step < STEPS; step++) {
        const TluLayout *layout = random_layout(arena, random);
        plain[step] = random_field(arena, random);
        tlu_bundle_add(arena, &bundle, &plain[step], 1);
        EXPECT(tlu_bundle_move(arena, &bundle, counted_push, &(Counted){layout, &calls}));
        for (int i = 0; i <= step; i++)
            plain[i] = tlu_layout_push(arena, layout, plain[i], NULL);
    }
    EXPECT(calls <= UINT64_C(32) * STEPS); // the plain list took 200 a step
    bundle = tlu_bundle_unpack(arena, bundle);
    EXPECT_EQ(bundle.moving_count, STEPS);
    for (uint32_t i = 0; i < bundle.moving_count; i++)
        EXPECT(tlu_field_equal(bundle.moving[i], plain[i]));
}
