// Windows, the search for bits, and the choice between tables and forms.
#include "src/sizing/search.h"
#include "src/sizing/sizing.h"
#include "src/sizing/window.h"
#include "src/task/thread_pool.h"
#include "tests/shim/shim.h"
#include "tests/unit/plain_loop.h"
#include "tests/unit/program_text.h"
#include "verify/kinds.h"

static void search(TluSite *site, int64_t max_error, TluWorkers *workers) {
    TluRange widths = {
        1, MIN(tlu_index_most_bits(&site->options, site->program.inputs), TLU_MAX_KEEP_BITS)};
    bool is_met;
    EXPECT(tlu_site_search_bits(site, widths, max_error, workers, &is_met, NULL));
}

TEST(Windows, AreThoseThatThePlainLoopFinds) {
    int narrowed = 0;
    for (guint32 seed = 4000; seed < 4600 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        uint32_t recipes[MAX_RANDOM_CELLS];
        TluSite site = random_site(seed, seed % 2 ? 0 : 4, arena, recipes);
        site.cell_count = 1;
        tlu_site_find_windows(&site);
        for (uint32_t k = 0; k < site.program.inputs; k++) {
            TluRange got = site.cells->windows[k], expected = plain_window(&site, 0, k);
            EXPECT_THAT(got.lo == expected.lo && got.hi == expected.hi, "seed %u%s", seed,
                        program_text(&site.program));
            narrowed += got.lo < got.hi && got.hi - got.lo < site.cells->hi[k] - site.cells->lo[k];
        }
    }
    EXPECT_THAT(narrowed > 100, "only %d windows were narrower than their domains", narrowed);
}

static bool plainly_meets(TluArena *arena, const TluSite *site, uint64_t max_error) {
    const int64_t *tables[MAX_RANDOM_CELLS];
    TluRange spans[MAX_RANDOM_CELLS];
    if (!site->inputs[0].rule.shift && !site->inputs[1].rule.shift)
        return true;
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (!(tables[i] = plain_table(arena, site, i)))
            return false;
    TluTally tally = plain_tally(arena, site, tables, spans);
    return tally.max_error <= max_error && !tally.faults[TLU_OVERFLOW];
}

TEST(Auto, ChoosesTheFirstWidthThatThePlainLoopPasses) {
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(TLU_TASK_KINDS, NULL);
    int inner = 0;
    for (guint32 seed = 5000; seed < 5400 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        uint32_t recipes[MAX_RANDOM_CELLS];
        TluSite site = random_site(seed, 0, arena, recipes);
        int *bits = &site.options.keep_bits,
            most = tlu_index_most_bits(&site.options, site.program.inputs);
        search(&site, seed % 5, pool);
        int chosen = *bits;
        for (*bits = 1; *bits < most; ++*bits) {
            tlu_site_set_rules(&site);
            if (plainly_meets(arena, &site, seed % 5))
                break;
        }
        EXPECT_THAT(chosen == *bits, "seed %u: %d bits, not %d", seed, chosen, *bits);
        inner += chosen > 1 && chosen < most;
    }
    EXPECT_THAT(inner > 50, "only %d searches ended between the extremes", inner);
}

// Workers that run their tasks in a random order, as many ranks might.
typedef struct {
    TluWorkers workers;
    GPtrArray *tasks;
    GRand *random;
    int sent;
} Shuffler;

static bool has_room(TluWorkers *workers) {
    return (int)((Shuffler *)workers)->tasks->len < workers->census.threads;
}

static void send_task(TluWorkers *workers, GByteArray *task) {
    ((Shuffler *)workers)->sent++;
    g_ptr_array_add(((Shuffler *)workers)->tasks, task);
}

static GByteArray *receive_reply(TluWorkers *workers, G_GNUC_UNUSED guint64 microseconds) {
    Shuffler *self = (Shuffler *)workers;
    g_autoptr(GByteArray) task = g_ptr_array_steal_index(
        self->tasks, (guint)g_rand_int_range(self->random, 0, (gint32)self->tasks->len));
    return tlu_task_run(task, workers->kinds, workers->census.kernel);
}

static Shuffler shuffler(TluArena *arena, int threads) {
    return (Shuffler){{has_room, send_task, receive_reply, TLU_TASK_KINDS,
                       .census = {1, threads, .kernel = tlu_kernel_at(0)}},
                      tlu_arena_pointers(arena),
                      .random = tlu_arena_adopt(arena, g_rand_new_with_seed((guint32)threads),
                                                (GDestroyNotify)g_rand_free)};
}

// The function is x mod 2, but 5 where x is the cell's parameter, which starts outside the domain.
// No interval bounds it well, so every point is evaluated.
static TluSite spiked_site(TluArena *arena, uint32_t cells, int bits) {
    static const TluInstruction CODE[] = {
        {TLU_INPUT, TLU_F64, {0}, 0},   {TLU_PARAM, TLU_F64, {0}, 0},
        {TLU_LITERAL, TLU_F64, {0}, 2}, {TLU_LITERAL, TLU_F64, {0}, 5},
        {TLU_DIV, TLU_F64, {0, 2}, 0},  {TLU_FLOOR, TLU_F64, {4}, 0},
        {TLU_MUL, TLU_F64, {5, 2}, 0},  {TLU_SUB, TLU_F64, {0, 6}, 0},
        {TLU_SUB, TLU_F64, {0, 1}, 0},  {TLU_ABS, TLU_F64, {8}, 0},
        {TLU_MUL, TLU_F64, {9, 3}, 0},  {TLU_SUB, TLU_F64, {3, 10}, 0},
        {TLU_MAX, TLU_F64, {7, 11}, 0},
    };
    TluSite site = {"spiked",
                    .program = {CODE, G_N_ELEMENTS(CODE), 1, 1},
                    .cell_count = cells,
                    .cells = tlu_new(arena, TluCell, cells),
                    tlu_new(arena, double, cells),
                    .options = {.max_index_bits = 2, .rounding = TLU_TRUNCATE}};
    EXPECT(tlu_program_check(&site.program, NULL));
    for (uint32_t i = 0; i < cells; i++) {
        site.cells[i].hi[0] = (INT64_C(1) << bits) - 1;
        site.params[i] = -1.0 - i;
    }
    tlu_site_sum_up(&site);
    return site;
}

// With a bound of 1, one bit is enough unless the search finds a spike.
static int bits_of(TluSite *site, Shuffler *workers) {
    search(site, 1, &workers->workers);
    return site->options.keep_bits;
}

TEST(Auto, FindsTheOneWrongPointInWhicheverCellItLies) {
    enum { CELLS = 300 };
    for (int threads = 1; threads <= 64; threads *= 8) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        Shuffler workers = shuffler(arena, threads);
        TluSite site = spiked_site(arena, CELLS, 6);
        EXPECT_EQ(bits_of(&site, &workers), 1);
        EXPECT(workers.sent >= threads);
        for (int cell = 0; cell < CELLS; cell += 13) {
            site.params[cell] = 7;
            EXPECT_THAT(bits_of(&site, &workers) == 2, "cell %d, %d threads", cell, threads);
            site.params[cell] = -1.0 - cell;
        }
    }
}

TEST(Auto, SpreadsOneLargeCellOverTheWorkersAndLosesNoPartOfIt) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Shuffler workers = shuffler(arena, 8);
    TluSite site = spiked_site(arena, 1, 25);
    EXPECT_EQ(bits_of(&site, &workers), 1);
    EXPECT_THAT(workers.sent > 2, "only %d tasks were sent", workers.sent);
    for (int fifths = 2; fifths <= 5; fifths++) {
        site.params[0] = floor(fifths / 5.0 * (double)site.cells->hi[0]);
        EXPECT_THAT(bits_of(&site, &workers) == 2, "a spike at %.0f", site.params[0]);
    }
}

TEST(Auto, StopsAtASignal) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) error = NULL;
    Shuffler workers = shuffler(arena, 2);
    TluSite site = spiked_site(arena, 100, 6);
    workers.workers.caught = &(sig_atomic_t){SIGTERM};
    bool is_met;
    EXPECT(!tlu_site_search_bits(&site, (TluRange){1, TLU_MAX_KEEP_BITS}, 1, &workers.workers,
                                 &is_met, &error));
    EXPECT(g_error_matches(error, TLU_ERROR, TLU_INTERRUPTED));
}

TEST(Sizer, TakesAutoBitsFromAnEarlierPlanOrASearchOrElseKeepsTheMost) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) error = NULL;
    Shuffler workers = shuffler(arena, 2);
    TluSettings settings = TLU_DEFAULT_SETTINGS;
    settings.index = (TluIndexOptions){5, 5, TLU_TRUNCATE, .is_auto = true};
    settings.policy.max_error = 1;
    g_autoptr(TluPlan) earlier = tlu_plan_new(&settings);
    g_array_append_vals(earlier->sites, &(TluSite){"spiked", .options.keep_bits = 3}, 1);
    const TluAutoBits sources[] = {{NULL, &workers.workers}, {earlier, &workers.workers}, {0}};
    for (int i = 0; i < 3; i++) {
        TluSite site = spiked_site(arena, 1, 8);
        EXPECT(tlu_sizer_fit(tlu_sizer_new(arena, &settings, sources[i]), &site, NULL));
        EXPECT_EQ(site.inputs->rule.bits, 2 * i + 1);
    }
    settings.policy.max_error = -1;
    TluSite site = spiked_site(arena, 1, 8);
    EXPECT(!tlu_sizer_fit(tlu_sizer_new(arena, &settings, sources[0]), &site, &error) &&
           strstr(error->message, "--max-error"));
}

TEST(Sizer, GivesAnExactSiteATableUpTo16BitsAndAFormBeyond) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluSizer *sizer = tlu_sizer_new(arena, &TLU_DEFAULT_SETTINGS, (TluAutoBits){0});
    TluSite narrow = spiked_site(arena, 1, 16), wide = spiked_site(arena, 1, 17);
    EXPECT(tlu_sizer_fit(sizer, &narrow, NULL) && tlu_sizer_fit(sizer, &wide, NULL));
    EXPECT(tlu_site_is_lookup(&narrow) && narrow.inputs->rule.bits == 16 &&
           narrow.inputs->rule.shift == 0);
    EXPECT(tlu_site_has_forms(&wide));
}
