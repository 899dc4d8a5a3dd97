// The schemes against worked examples, and the three methods against a plain loop over them.
#include <inttypes.h>

#include "tests/shim/shim.h"
#include "verify/checker.h"
#include "verify/ramp.h"

#define FAR (INT64_C(1) << 53)

TEST(Rebase, GivesTheWorkedExamples) {
    static const struct {
        int64_t x, multiplier;
        int shift;
        int64_t away, up, floor, twice;
    } CASES[] = {
        {1, 1 << 30, 32, 0, 0, 0, 1},           // 0.25
        {-2, 1 << 30, 32, -1, 0, -1, -1},       // -0.5
        {2, 1 << 30, 32, 1, 1, 0, 1},           // 0.5
        {-1, 1 << 30, 31, -1, 0, -1, 0},        // -0.5, where only the first rounding is made
        {7984, 1583594044, 40, 11, 11, 11, 12}, // 11.4991
        {-3, 5, 0, -15, -15, -15, -15},         //
        {-(INT64_C(1) << 49), UINT32_MAX, 100, 0, 0, -1, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        int64_t expected[] = {0, CASES[i].away, CASES[i].up, CASES[i].floor, CASES[i].twice};
        for (TluScheme scheme = TLU_BY_AWAY; scheme <= TLU_BY_DOUBLE; scheme++) {
            TluRebase rebase = {CASES[i].multiplier, 0, -FAR, FAR, CASES[i].shift, scheme};
            EXPECT_EQ(tlu_rebase_apply(&rebase, CASES[i].x), expected[scheme]);
            EXPECT_EQ(tlu_ramp_apply(&rebase, CASES[i].x), expected[scheme]);
        }
    }
}

TEST(Rebase, CarriesAMantissaThatRoundsUpToOne) {
    TluRebase rebase;
    EXPECT(tlu_rebase_approximate(&rebase, 1 - 0x1p-33));
    EXPECT_EQ(rebase.multiplier, 0x1p30);
    EXPECT_EQ(rebase.shift, 30);
}

static TluRebase random_rebase(GRand *random, int64_t multiplier, int shift, int64_t middle) {
    TluRebase rebase = {
        multiplier, g_rand_int_range(random, -3, 4),
        -FAR,       FAR,
        shift,      .scheme = (uint8_t)g_rand_int_range(random, TLU_BY_AWAY, TLU_BY_DOUBLE + 1)};
    if (g_rand_boolean(random)) {
        rebase.lo = tlu_rebase_apply(&rebase, middle) - g_rand_int_range(random, 0, 50);
        rebase.hi = rebase.lo + g_rand_int_range(random, 0, 100);
    }
    return rebase;
}

typedef struct {
    TluSite site;
    TluSlice slice;
    int64_t divisor; // of the site's program, if it has no reference
} Trial;

static TluProgram division(TluArena *arena, int64_t divisor) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef y = tlu_emit_with(builder, TLU_DIV, tlu_emit_input(builder, 0), (double)divisor);
    return tlu_builder_finish(builder, arena, tlu_emit_away(builder, y), 1, 0);
}

// The rebase is near its function, and sometimes not very, on a domain that may lie far out.
static Trial random_trial(guint32 seed, TluArena *arena) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int64_t divisor = seed % 4 < 2 ? 2 << seed % 13 : g_rand_int_range(random, 2, 3000);
    int64_t middle = seed % 3 ? 0 : (int64_t)g_rand_double_range(random, -0x1p48, 0x1p48);
    TluRange x = {middle - g_rand_int_range(random, 0, 9000),
                  middle + g_rand_int_range(random, 0, 9000)};
    int shift = g_rand_int_range(random, 12, 33) + tlu_range_width((TluRange){0, divisor}) - 2;
    int64_t multiplier =
        (INT64_C(1) << shift) / divisor + (seed % 5 ? 0 : g_rand_int_range(random, 0, 40));
    TluRebase own = random_rebase(random, multiplier, shift, middle);
    TluRange limit = seed % 7 ? (TluRange){-FAR, FAR} : (TluRange){x.lo + 100, middle + 1000};
    int64_t level = middle / divisor;
    TluCell cell = {{x.lo},
                    {x.hi},
                    .output = seed % 11 ? (TluRange){-FAR, FAR} : (TluRange){level - 9, level + 9}};
    TluSite site = {.kind = TLU_REBASE_SITE,
                    .program = division(arena, divisor),
                    .inputs = {{.domain = x}},
                    .cell_count = 1,
                    .cells = tlu_arena_copy(arena, &cell, 1, sizeof cell),
                    .rebases = tlu_arena_copy(arena, &own, 1, sizeof own),
                    .limit = tlu_arena_copy(arena, &limit, 1, sizeof limit)};
    if (seed % 2)
        site.reference =
            random_rebase(random, multiplier + g_rand_int_range(random, 0, 2), shift, middle);
    return (Trial){site, {0, 1, {x.lo}, {x.hi}, .output = cell.output}, divisor};
}

static TluTally judge(const Trial *trial, TluMethod method, uint64_t allowance) {
    TluSiteInfo info = tlu_site_info(&trial->site);
    g_autoptr(TluChecker) checker =
        tlu_checker_new(method, tlu_kernel_at(0), &trial->site.program, &info);
    TluSlice slice = trial->slice;
    TluTally tally = {0};
    tlu_checker_bind(checker, (TluBinding){.rebase = trial->site.rebases});
    do
        tlu_checker_allow(checker, allowance);
    while (!tlu_checker_compare(checker, NULL, &slice, &tally));
    return tally;
}

static void expect_plain_counts(const Trial *trial, const TluTally *tally) {
    const TluSite *site = &trial->site;
    int64_t inexact = 0, largest = 0, worst = 0, overflows = 0, d = trial->divisor;
    for (int64_t x = trial->slice.lo[0]; x <= trial->slice.hi[0]; x++) {
        int64_t expected = site->reference.scheme ? tlu_rebase_apply(&site->reference, x)
                                                  : (2 * x + (x < 0 ? -d : d)) / (2 * d);
        bool is_out = x < site->limit->lo || x > site->limit->hi;
        int64_t error = is_out ? 0 : llabs(expected - tlu_rebase_apply(site->rebases, x));
        overflows += is_out;
        inexact += error > 0;
        worst = error > largest ? x : worst;
        largest = MAX(largest, error);
    }
    EXPECT_EQ(tlu_tally_inexact(tally), inexact);
    EXPECT_EQ(tally->faults[TLU_OVERFLOW], overflows);
    EXPECT_EQ(tally->max_error, largest);
    EXPECT_EQ(largest ? tally->worst.input[0] : 0, worst);
}

TEST(Rebase, EveryMethodEqualsAPlainLoopOnRandomMultipliersAndDomains) {
    int mostly_settled = 0;
    for (guint32 seed = 0; seed < 3000 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        Trial trial = random_trial(seed, arena);
        TluTally walked = judge(&trial, seed % 97 ? TLU_ENUMERATE : TLU_REFERENCE, UINT64_MAX);
        TluTally proved = judge(&trial, TLU_PROVE, seed % 3 == 1 ? 5000 : UINT64_MAX);
        expect_plain_counts(&trial, &walked);
        EXPECT_THAT(!shim_failed() && tlu_tally_equal(&proved, &walked),
                    "seed %u: %" PRIu64 " inexact by prove, and %" PRIu64 " by a walk", seed,
                    tlu_tally_inexact(&proved), tlu_tally_inexact(&walked));
        mostly_settled += proved.evaluated < proved.points / 2;
        tlu_tally_clear(&proved);
        tlu_tally_clear(&walked);
    }
    EXPECT_THAT(mostly_settled > 2000, "only %d trials relied on closed forms", mostly_settled);
}

// Of each 128 inputs below 0, `up` misses the tie. `floor` misses 63 of those, and 64 of the
// others.
TEST(Rebase, CountsAFortyBitDomainWithAlmostNoEvaluation) {
    const double inexact[] = {0, 0, 0x1p32, 0x1p39 - 0x1p32};
    for (TluScheme scheme = TLU_BY_AWAY; scheme <= TLU_BY_FLOOR; scheme++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        TluRange x = tlu_range_of_bits(40);
        TluRebase rebase = {1 << 30, 0, -FAR, FAR, 37, scheme};
        TluCell cell = {.lo = {x.lo}, .hi = {x.hi}};
        Trial trial = {{.kind = TLU_REBASE_SITE,
                        .program = division(arena, 128),
                        .inputs = {{.domain = x}},
                        .cell_count = 1,
                        .cells = &cell,
                        .rebases = &rebase},
                       .slice = {0, 1, {x.lo}, {x.hi}, .output = {-FAR, FAR}}};
        TluTally tally = judge(&trial, TLU_PROVE, UINT64_MAX);
        EXPECT_EQ(tally.points, 0x1p40);
        EXPECT_EQ(tlu_tally_inexact(&tally), inexact[scheme]);
        EXPECT(tally.evaluated < 10000);
        tlu_tally_clear(&tally);
    }
}
