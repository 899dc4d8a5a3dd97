// Tables, declared outputs and every method, against the plain loop.
#include <inttypes.h>

#include "src/tables/declare.h"
#include "src/tables/pack.h"
#include "tests/shim/shim.h"
#include "tests/unit/plain_loop.h"
#include "tests/unit/program_text.h"
#include "verify/checker.h"

typedef struct {
    guint32 seed;
    TluSite site;
    TluIndexing indexing;
    uint32_t recipes[MAX_RANDOM_CELLS];
    const int64_t *tables[MAX_RANDOM_CELLS];
    TluRange spans[MAX_RANDOM_CELLS];
    TluTally expected;
} Trial;

// Returns false if some cell can have no table.
static bool make_trial(guint32 seed, TluArena *arena, Trial *trial) {
    trial->seed = seed;
    trial->site = random_site(seed, 0, arena, trial->recipes);
    trial->indexing = tlu_site_indexing(&trial->site);
    bool has_tables = true;
    for (uint32_t i = 0; i < trial->site.cell_count; i++) {
        trial->tables[i] = plain_table(arena, &trial->site, i);
        has_tables &= trial->tables[i] != NULL;
    }
    EXPECT_THAT(tlu_site_declare(&trial->site, NULL) == has_tables, "seed %u", seed);
    if (has_tables)
        trial->expected = plain_tally(arena, &trial->site, trial->tables, trial->spans);
    return has_tables;
}

static TluTable table_of(const Trial *trial, uint32_t cell) {
    return (TluTable){TLU_INT64, tlu_indexing_entries(&trial->indexing), trial->tables[cell]};
}

// Splits the slices at random and takes them last first, as ranks might.
static TluTally verify(const Trial *trial, TluMethod method, const TluKernel *kernel,
                       GArray *wrong) {
    g_autoptr(GRand) random = g_rand_new_with_seed(trial->seed);
    TluSiteInfo info = tlu_site_info(&trial->site);
    g_autoptr(TluChecker) checker = tlu_checker_new(method, kernel, &trial->site.program, &info);
    g_autoptr(GArray) slices = tlu_site_slices(&trial->site, trial->recipes);
    TluTally tally = {0};
    for (guint i = slices->len; i-- > 0;) {
        TluSlice *rest = &g_array_index(slices, TluSlice, i), front;
        TluTable table = table_of(trial, rest->cell);
        tlu_checker_bind(checker, tlu_site_binding(&trial->site, rest->cell));
        if (i == 0)
            EXPECT(tlu_checker_audit(checker, &table, 8, wrong, NULL));
        for (bool has_rest = true; has_rest;) {
            has_rest = tlu_slice_split(rest, (uint64_t)g_rand_int_range(random, 1, 3000), &front);
            do
                tlu_checker_allow(checker, (uint64_t)g_rand_int_range(random, 0, 3000));
            while (!tlu_checker_compare(checker, &table, &front, &tally));
        }
    }
    return tally;
}

static void expect_plain_results(const Trial *trial, TluMethod method, const TluKernel *kernel) {
    g_autoptr(GArray) wrong = g_array_new(false, false, sizeof(TluWrongEntry));
    TluTally got = verify(trial, method, kernel, wrong);
    EXPECT_THAT(wrong->len == 0 && tlu_tally_equal(&got, &trial->expected),
                "seed %u, %s on %s: %u wrong entries, %" PRIu64 " inexact, not %" PRIu64 "%s",
                trial->seed, TLU_METHODS[method], kernel->name, wrong->len, tlu_tally_inexact(&got),
                tlu_tally_inexact(&trial->expected), program_text(&trial->site.program));
    tlu_tally_clear(&got);
}

TEST(Verify, EveryMethodAndKernelEqualsThePlainLoop) {
    uint64_t inexact = 0, overflows = 0, undefined = 0;
    for (guint32 seed = 0; seed < 1500 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        Trial trial = {0};
        if (!make_trial(seed, arena, &trial))
            continue;
        for (TluMethod method = 0; TLU_METHODS[method]; method++)
            for (size_t k = 0; tlu_kernel_at(k) && (k == 0 || method != TLU_REFERENCE); k++)
                expect_plain_results(&trial, method, tlu_kernel_at(k));
        inexact += trial.expected.max_error > 0;
        overflows += trial.expected.faults[TLU_OVERFLOW] > 0;
        undefined += trial.expected.faults[TLU_UNDEFINED] > 0;
    }
    EXPECT(inexact > 200 && overflows > 50 && undefined > 50); // the trials are not all dull
}

TEST(Verify, DeclaredOutputsAreExactlyWhatSmallDomainsReturn) {
    for (guint32 seed = 1000; seed < 1600 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        Trial trial = {0};
        for (uint32_t i = 0, has_tables = make_trial(seed, arena, &trial);
             has_tables && i < trial.site.cell_count; i++) {
            TluRange declared = trial.site.cells[i].output, span = trial.spans[i];
            // Beside an overflow, an index in reach may belong only to points that are not counted.
            // So may the function where an index points, beside a minimax entry that is undefined.
            bool may_be_wider = trial.expected.faults[TLU_OVERFLOW] > 0 ||
                                trial.site.options.entries == TLU_MINIMAX;
            EXPECT_THAT(may_be_wider ? declared.lo <= span.lo && declared.hi >= span.hi
                                     : declared.lo == span.lo && declared.hi == span.hi,
                        "seed %u, cell %u%s", seed, i, program_text(&trial.site.program));
        }
    }
}

TEST(Verify, ADeclaredOutputThatIsOneTooNarrowIsCaught) {
    for (guint32 seed = 2000; seed < 2200 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GArray) wrong = g_array_new(false, false, sizeof(TluWrongEntry));
        Trial trial = {0};
        uint32_t cell = 0;
        if (!make_trial(seed, arena, &trial) ||
            trial.spans[cell = seed % trial.site.cell_count].lo == INT64_MAX)
            continue;
        TluRange span = trial.spans[cell];
        trial.site.cells[cell].output =
            (TluRange){span.lo + seed / 4 % 2, span.hi - !(seed / 4 % 2)};
        TluTally got =
            verify(&trial, seed / 8 % 2 ? TLU_ENUMERATE : TLU_REFERENCE, tlu_kernel_at(0), wrong);
        EXPECT_THAT(got.faults[TLU_ESCAPE] > 0, "seed %u", seed);
        tlu_tally_clear(&got);
    }
}

TEST(Verify, AnyOneWrongEntryIsFoundInItsPlace) {
    for (guint32 seed = 3000; seed < 3200 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GArray) wrong = g_array_new(false, false, sizeof(TluWrongEntry));
        Trial trial = {0};
        if (!make_trial(seed, arena, &trial))
            continue;
        uint32_t entry = seed * 2654435761U % tlu_indexing_entries(&trial.indexing);
        int64_t right = ((int64_t *)trial.tables[0])[entry]++;
        TluTally got = verify(&trial, TLU_ENUMERATE, tlu_kernel_at(0), wrong);
        tlu_tally_clear(&got);
        EXPECT_THAT(wrong->len > 0, "seed %u", seed);
        for (guint i = 0; i < wrong->len; i++) {
            TluWrongEntry found = g_array_index(wrong, TluWrongEntry, i);
            EXPECT_THAT(found.entry == entry && found.expected == right && found.got == right + 1,
                        "seed %u", seed);
        }
    }
}

TEST(Tables, TakeTheNarrowestTypeAndSurvivePacking) {
    static const struct {
        double step;
        bool is_signed;
        TluType type;
    } CASES[] = {{1, true, TLU_INT8},       {1, false, TLU_UINT8},    {2, true, TLU_INT16},
                 {257, false, TLU_UINT16},  {258, false, TLU_INT32},  {0x1p24, false, TLU_UINT32},
                 {0x1p24, true, TLU_INT32}, {0x1p40, true, TLU_INT64}};
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluTableMaker *maker = tlu_table_maker_new(arena);
    g_autoptr(TluPacker) packer = tlu_packer_new(), unpacker = tlu_packer_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        TluInstruction code[] = {{.op = TLU_INPUT},
                                 {TLU_LITERAL, .value = CASES[i].step},
                                 {TLU_MUL, .operands = {0, 1}}};
        TluProgram program = {code, 3, 1, 0};
        TluScanner *scanner = tlu_enumerator_new(arena, tlu_kernel_at(0), &program, 256);
        TluTable table = {0}, back = {0};
        tlu_scanner_bind(scanner, NULL);
        EXPECT(tlu_table_make(
            maker, scanner, &(TluIndexing){1, {{TLU_EXACT, 0, 8, .is_signed = CASES[i].is_signed}}},
            &table, NULL));
        TluPacked packed = tlu_pack(packer, &table);
        EXPECT(tlu_unpack(unpacker, &packed, &back, NULL));
        EXPECT_EQ(back.type, CASES[i].type);
        for (int entry = 0; entry < 256; entry++)
            EXPECT_EQ(tlu_table_at(&back, (uint32_t)entry),
                      (entry - 128 * CASES[i].is_signed) * CASES[i].step);
        packed.size--;
        EXPECT(!tlu_unpack(unpacker, &packed, &back, NULL));
    }
}
