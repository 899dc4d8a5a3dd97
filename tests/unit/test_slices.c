#include <inttypes.h>
#include <string.h>

#include "src/tables/slices.h"
#include "tests/shim/shim.h"

enum { CELLS = 2000, RECIPES = 2, SIDE = 3 };

// Drawn from so few that many are equal, and many differ in one thing alone.
static TluCell random_cell(GRand *random) {
    TluCell cell = {.output = {-g_rand_int_range(random, 0, 2), g_rand_int_range(random, 1, 3)}};
    for (int k = 0; k < 2; k++) {
        cell.lo[k] = g_rand_int_range(random, 0, SIDE);
        cell.hi[k] = g_rand_int_range(random, (int)cell.lo[k], SIDE);
    }
    return cell;
}

static bool covers(const int64_t *lo, const int64_t *hi, const int64_t *point) {
    return lo[0] <= point[0] && point[0] <= hi[0] && lo[1] <= point[1] && point[1] <= hi[1];
}

// What all that cover a point come to.
typedef struct {
    int64_t weight, first, floor, ceiling;
} Cover;

static void add(Cover *cover, uint32_t weight, uint32_t cell, TluRange output) {
    *cover = (Cover){cover->weight + weight, MIN(cover->first, cell), MAX(cover->floor, output.lo),
                     MIN(cover->ceiling, output.hi)};
}

static void expect_same_cover(const TluSite *site, const uint32_t *recipes, const GArray *slices,
                              uint32_t recipe, const int64_t *point) {
    Cover expected = {0, INT64_MAX, INT64_MIN, INT64_MAX}, got = expected;
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (recipes[i] == recipe && covers(site->cells[i].lo, site->cells[i].hi, point))
            add(&expected, 1, i, site->cells[i].output);
    for (guint i = 0; i < slices->len; i++) {
        const TluSlice *it = &g_array_index(slices, TluSlice, i);
        if (recipes[it->cell] == recipe && covers(it->lo, it->hi, point))
            add(&got, it->weight, it->cell, it->output);
    }
    EXPECT_THAT(!memcmp(&got, &expected, sizeof got), "%u cells: %" PRId64 " there, not %" PRId64,
                site->cell_count, got.weight, expected.weight);
}

TEST(Slices, StandForEveryCellThatCoversAPoint) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree TluCell *cells = g_new(TluCell, CELLS);
    uint32_t recipes[CELLS];
    for (uint32_t count = 3; count <= CELLS && !shim_failed(); count += count / 20 + 1) {
        for (uint32_t i = 0; i < count; i++) {
            cells[i] = random_cell(random);
            recipes[i] = i ? (uint32_t)g_rand_int_range(random, 0, RECIPES) : 0;
        }
        TluSite site = {.program.inputs = 2, .cells = cells, .cell_count = count};
        g_autoptr(GArray) slices = tlu_site_slices(&site, recipes);
        for (int64_t i = 0; i < (int64_t)RECIPES * SIDE * SIDE; i++)
            expect_same_cover(&site, recipes, slices, (uint32_t)(i / SIDE / SIDE),
                              (int64_t[]){i / SIDE % SIDE, i % SIDE});
    }
}
