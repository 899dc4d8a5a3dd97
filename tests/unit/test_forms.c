// Finding and checking forms, against plain loops over the exact evaluator.
#include <inttypes.h>

#include "src/forms/join.h"
#include "src/forms/line.h"
#include "src/forms/words.h"
#include "tests/shim/shim.h"
#include "tests/unit/program_text.h"
#include "tests/unit/quantizers.h"
#include "verify/checker.h"
#include "verify/random.h"
#include "verify/reference.h"

typedef struct {
    TluArena *arena;
    TluSite site; // of one cell
    TluCell cell;
    double params[TLU_RANDOM_PARAMS];
    TluRange limit;
} Trial;

static void start_trial(Trial *trial, TluProgram program, TluRange a, TluRange b) {
    trial->cell =
        (TluCell){{a.lo, b.lo}, {a.hi, b.hi}, .output = tlu_range_of_bits(54), .windows = {a, b}};
    trial->limit = tlu_range_of_bits(64);
    trial->site = (TluSite){"trial",
                            TLU_FORM_SITE,
                            .program = program,
                            .cell_count = 1,
                            .cells = &trial->cell,
                            trial->params,
                            .limit = &trial->limit};
    tlu_site_sum_up(&trial->site);
}

static TluRange random_range(GRand *random, int reach) {
    int lo = g_rand_int_range(random, -reach, reach / 2);
    return (TluRange){lo, g_rand_boolean(random) ? reach : g_rand_int_range(random, lo, reach)};
}

// False if it has two inputs and no form. Some have a limit or a declaration that is too narrow.
static bool start_random_trial(Trial *trial, GRand *random) {
    static const int REACHES[][2] = {{6000, 0}, {6000, 0}, {40, 40}, {3, 2000}, {2000, 3}};
    const int *reach = REACHES[g_rand_int_range(random, 0, G_N_ELEMENTS(REACHES))];
    TluProgram program = tlu_random_program(random, trial->arena, reach[1] ? 2 : 1,
                                            MAX(reach[0], reach[1]), trial->params);
    if (reach[1] && tlu_program_has_elementary(&program) && g_rand_int_range(random, 0, 8))
        return false; // MPFR decides much of such a join's outer function, and slowly
    TluRange a = random_range(random, reach[0]);
    start_trial(trial, program, a, reach[1] ? random_range(random, reach[1]) : (TluRange){0, 0});
    if (g_rand_int_range(random, 0, 6) == 0)
        trial->limit = (TluRange){-reach[0] / 2, MAX(reach[0], reach[1]) / 2};
    if (g_rand_int_range(random, 0, 6) == 0)
        trial->cell.output = (TluRange){-100, 100};
    return !reach[1] || tlu_join_split(trial->arena, &program, &(TluJoin){0});
}

static TluChecker *new_checker(const Trial *trial, TluMethod method, const TluKernel *kernel) {
    TluSiteInfo info = tlu_site_info(&trial->site);
    TluChecker *checker = tlu_checker_new(method, kernel, &trial->site.program, &info);
    tlu_checker_bind(checker, tlu_site_binding(&trial->site, 0));
    return checker;
}

static TluTable find(const Trial *trial, const TluKernel *kernel) {
    g_autoptr(TluChecker) checker = new_checker(trial, TLU_PROVE, kernel);
    TluTable words;
    EXPECT(tlu_checker_build(checker, &words, NULL));
    words.data = tlu_arena_copy(trial->arena, words.data, words.entries, sizeof(int64_t));
    return words;
}

static TluTally judge(const Trial *trial, const TluTable *words, TluMethod method,
                      uint64_t allowance) {
    g_autoptr(TluChecker) checker = new_checker(trial, method, tlu_kernel_at(0));
    TluSlice slice = tlu_cell_slice(&trial->site, 0);
    TluTally tally = {0};
    EXPECT(tlu_checker_load(checker, words, NULL));
    do
        tlu_checker_allow(checker, allowance);
    while (!tlu_checker_compare(checker, words, &slice, &tally));
    return tally;
}

// As docs/specification.md defines it.
static int64_t plain_unary(const TluUnary *unary, int64_t x) {
    const TluAffine *it = &unary->affine;
    if (unary->kind == TLU_AFFINE) {
        __int128 y =
            ((__int128)it->multiplier * CLAMP(x, it->inputs.lo, it->inputs.hi) + it->offset) >>
            it->shift;
        return (int64_t)CLAMP(y, it->outputs.lo, it->outputs.hi);
    }
    uint32_t reached = 0;
    for (uint32_t leap = 1U << 24; leap; leap /= 2)
        if (reached + leap <= unary->steps.count &&
            unary->steps.thresholds[reached + leap - 1] <= x)
            reached += leap;
    return unary->steps.values[reached];
}

static int64_t plain_form(const TluForm *form, int64_t a, int64_t b) {
    if (!tlu_form_is_join(form->kind))
        return plain_unary(&form->outer, a);
    a = plain_unary(&form->terms[0], a);
    b = plain_unary(&form->terms[1], b);
    return plain_unary(&form->outer, form->kind == TLU_SUM ? a + b : a * b);
}

static bool is_outside(TluRange range, int64_t x) {
    return x < range.lo || x > range.hi;
}

static void count_point(const Trial *trial, TluPoint at, double value, TluTally *tally) {
    bool overflows = is_outside(trial->limit, at.input[0]) || is_outside(trial->limit, at.input[1]);
    at.expected = tlu_is_defined(value) ? (int64_t)value : 0;
    at.got = overflows ? 0 : at.got;
    bool faults[TLU_FAULTS] = {overflows, !tlu_is_defined(value),
                               is_outside(trial->cell.output, at.expected) ||
                                   is_outside(trial->cell.output, at.got)};
    for (int fault = 0; fault < TLU_FAULTS; fault++)
        if (faults[fault] && !tally->faults[fault]++)
            tally->first[fault] = at;
    tally->points++;
    if (overflows || !tlu_is_defined(value))
        return;
    uint64_t error = tlu_distance(at.expected, at.got);
    tally->histogram[tlu_bin_of(error)]++;
    tally->worst = error > tally->max_error ? at : tally->worst;
    tally->max_error = MAX(tally->max_error, error);
}

static TluTally plain_tally(const Trial *trial, const TluForm *form) {
    const TluCell *cell = &trial->cell;
    double *scratch = tlu_new(trial->arena, double, trial->site.program.length);
    TluTally tally = {.histogram = tlu_new(trial->arena, uint64_t, TLU_BINS)};
    for (int64_t a = cell->lo[0]; a <= cell->hi[0]; a++)
        for (int64_t b = cell->lo[1]; b <= cell->hi[1]; b++)
            count_point(trial, (TluPoint){0, {a, b}, .got = plain_form(form, a, b)},
                        tlu_program_run(&trial->site.program, (double[]){(double)a, (double)b},
                                        trial->params, scratch),
                        &tally);
    tally.bins = tlu_bin_of(tally.max_error) + 1;
    return tally;
}

// Returns the largest error.
static uint64_t expect_methods_agree(const Trial *trial, const TluTable *words, const TluForm *form,
                                     guint32 seed) {
    TluTally expected = plain_tally(trial, form);
    for (TluMethod method = 0; method <= (seed % 16 ? TLU_ENUMERATE : TLU_REFERENCE); method++) {
        TluTally got = judge(trial, words, method, seed % 3 ? UINT64_MAX : 500);
        EXPECT_THAT(tlu_tally_equal(&got, &expected),
                    "seed %u by %s: %" PRIu64 " inexact, not %" PRIu64 "%s", seed,
                    TLU_METHODS[method], tlu_tally_inexact(&got), tlu_tally_inexact(&expected),
                    program_text(&trial->site.program));
        tlu_tally_clear(&got);
    }
    return expected.max_error;
}

TEST(Forms, OfRandomProgramsAreAsExactAsTheyClaim) {
    int exact[TLU_PRODUCT + 1] = {0}, inexact = 0;
    for (guint32 seed = 0; seed < 500 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Trial trial = {.arena = arena};
        TluForm form;
        if (!start_random_trial(&trial, random))
            continue;
        TluTable words = find(&trial, tlu_kernel_at(0));
        if (!EXPECT(tlu_form_read(arena, &words, &form, NULL)))
            return;
        uint64_t error = expect_methods_agree(&trial, &words, &form, seed);
        EXPECT_THAT(form.is_exact ? !error : tlu_form_is_join(form.kind),
                    "seed %u errs by %" PRIu64 "%s", seed, error,
                    program_text(&trial.site.program));
        *(form.is_exact ? &exact[form.kind] : &inexact) += 1;
        for (size_t k = 1; seed % 8 == 0 && tlu_kernel_at(k); k++) {
            TluTable other = find(&trial, tlu_kernel_at(k));
            EXPECT(other.entries == words.entries &&
                   !memcmp(other.data, words.data, tlu_table_bytes(&words)));
        }
    }
    for (TluFormKind kind = TLU_AFFINE; kind <= TLU_PRODUCT; kind++)
        EXPECT_THAT(exact[kind] >= 10, "only %d were %s", exact[kind], TLU_FORM_KINDS[kind]);
    EXPECT(inexact >= 10);
}

TEST(Forms, WithAFaultInAnyWordAreRefusedOrJudgedRightly) {
    int wrong[TLU_PRODUCT + 1] = {0};
    for (guint32 seed = 0; seed < 2500 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Trial trial = {.arena = arena};
        TluForm form;
        if (!start_random_trial(&trial, random) || tlu_program_has_elementary(&trial.site.program))
            continue;
        TluTable words = find(&trial, tlu_kernel_at(0));
        int place =
            g_rand_int_range(random, 0, (int)(seed % 2 ? words.entries : MIN(words.entries, 24)));
        ((uint64_t *)words.data)[place] ^= UINT64_C(1)
                                           << g_rand_int_range(random, 0, seed % 4 < 2 ? 3 : 64);
        if (tlu_form_read(arena, &words, &form, NULL) &&
            tlu_form_is_join(form.kind) == (trial.site.program.inputs > 1))
            wrong[form.kind] += expect_methods_agree(&trial, &words, &form, seed) > 0;
    }
    for (TluFormKind kind = TLU_AFFINE; kind <= TLU_PRODUCT; kind++)
        EXPECT_THAT(wrong[kind] >= 10, "only %d faults changed a %s", wrong[kind],
                    TLU_FORM_KINDS[kind]);
}

// Finds the form, perhaps spoils a word of it, and returns the share of points that `prove`
// evaluates.
static double expect_judged_rightly(const Trial *trial, GRand *random, guint32 seed, int *inexact) {
    TluTable words = find(trial, tlu_kernel_at(0));
    TluForm form;
    if (seed % 4 == 3)
        ((uint64_t *)words.data)[g_rand_int_range(random, 0, (int)words.entries)] ^= 1U
                                                                                     << seed % 24;
    if (!tlu_form_read(trial->arena, &words, &form, NULL) ||
        tlu_form_is_join(form.kind) != (trial->site.program.inputs > 1))
        return 1;
    uint64_t error = expect_methods_agree(trial, &words, &form, 2 * seed + 1);
    EXPECT_THAT(!error || !form.is_exact || seed % 4 == 3, "seed %u errs", seed);
    *inexact += error > 0;
    g_auto(TluTally) tally = judge(trial, &words, TLU_PROVE, UINT64_MAX);
    return (double)tally.evaluated / (double)tally.points;
}

// What follows the inner quantizer: a curve that turns, or one that tells the zeros apart, or one
// with gaps, or one that also reads the input itself.
static TluRef after_quantizer(TluBuilder *builder, int kind, TluRef y, TluRef x) {
    TluRef own = tlu_emit_param(builder, 1, TLU_F64);
    switch (kind) {
    case 0: return in_float32(builder, TLU_DIV, own, y);
    case 1: return tlu_emit1(builder, TLU_SQRT, in_float32(builder, TLU_MUL, y, own));
    case 2: return in_float32(builder, TLU_ADD, tlu_emit1(builder, TLU_ABS, y), x);
    default: return in_float32(builder, TLU_MUL, y, in_float32(builder, TLU_SUB, y, own));
    }
}

static TluProgram through_a_quantizer(TluArena *arena, GRand *random) {
    static const double ZEROS[] = {-0.0, 0, 3, -9, 0.5};
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef x =
        dequantized(builder, tlu_emit_input(builder, 0), tlu_emit_param(builder, 0, TLU_F64), 0);
    double zero = ZEROS[g_rand_int_range(random, 0, G_N_ELEMENTS(ZEROS))];
    TluRef y = quantized(builder, x, 0.11F, zero, -g_rand_int_range(random, 8, 40), 30);
    y = dequantized(builder, y, tlu_emit_literal(builder, 0.11F), floor(fabs(zero)));
    y = quantized(builder, after_quantizer(builder, g_rand_int_range(random, 0, 7), y, x), 0.07F, 1,
                  -128, 127);
    return tlu_builder_finish(builder, arena, y, 1, 2);
}

TEST(Forms, ThroughAQuantizerAreProvedInTwoParts) {
    int quick = 0, inexact = 0;
    for (guint32 seed = 0; seed < 300 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Trial trial = {arena, .params = {g_rand_double_range(random, -2e-3, 2e-3),
                                         (float)g_rand_double(random)}};
        start_trial(&trial, through_a_quantizer(arena, random), (TluRange){-5000, 5000},
                    (TluRange){0, 0});
        quick += expect_judged_rightly(&trial, random, seed, &inexact) < 0.2;
    }
    EXPECT_THAT(quick > 80 && inexact > 20, "%d were quick, and %d inexact", quick, inexact);
}

// One checker meets them in turn, as it does the cells of a task.
TEST(Forms, ThroughAQuantizerFollowEachCellsConstants) {
    for (guint32 seed = 0; seed < 20 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Trial trial = {arena, .params = {1e-3, 0.5}};
        start_trial(&trial, through_a_quantizer(arena, random), (TluRange){-5000, 5000},
                    (TluRange){0, 0});
        g_autoptr(TluChecker) checker = new_checker(&trial, TLU_PROVE, tlu_kernel_at(0));
        for (int cell = 0; cell < 4; cell++) {
            TluTable words;
            TluForm form;
            trial.params[cell % 2] *= 1.5;
            tlu_checker_bind(checker, tlu_site_binding(&trial.site, 0));
            EXPECT(tlu_checker_build(checker, &words, NULL) &&
                   tlu_form_read(arena, &words, &form, NULL) &&
                   plain_tally(&trial, &form).max_error == 0);
        }
    }
}

// Operands in float64 have more bits than a term can hold. They are near powers of two, so that
// many pairs come as near to a step as the terms are to their operands.
static TluProgram rounded_join(TluArena *arena, GRand *random, TluPrimitive op, bool turns) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef terms[2];
    for (uint32_t k = 0; k < 2; k++) {
        double scale = 1 + g_rand_double_range(random, -1, 1) * (op == TLU_MUL ? 0x1p-24 : 0x1p-49);
        terms[k] = tlu_emit_with(builder, TLU_MUL, tlu_emit_input(builder, k), scale);
    }
    TluRef y = tlu_emit2(builder, op, terms[0], terms[1]);
    y = op == TLU_MUL ? tlu_emit_round(builder, y, TLU_F32) : y;
    y = turns ? tlu_emit1(builder, TLU_ABS, y) : y;
    y = tlu_emit1(builder, TLU_RINT, tlu_emit_with(builder, TLU_DIV, y, op == TLU_MUL ? 54 : 22));
    y = tlu_emit_with(builder, TLU_MIN, tlu_emit_with(builder, TLU_MAX, y, -90), 80);
    return tlu_builder_finish(builder, arena, y, 2, 0);
}

TEST(Forms, OfAJoinWithRoundedTermsAreEvaluatedOnlyNearTheirSteps) {
    int sieved[2] = {0}, inexact = 0;
    for (guint32 seed = 0; seed < 120 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Trial trial = {.arena = arena};
        bool adds = seed % 3 == 0;
        start_trial(&trial, rounded_join(arena, random, adds ? TLU_ADD : TLU_MUL, seed % 10 == 1),
                    (TluRange){-40, 50}, random_range(random, 190));
        sieved[adds] += expect_judged_rightly(&trial, random, seed, &inexact) < 0.1;
    }
    EXPECT_THAT(sieved[0] > 30 && sieved[1] > 10 && inexact > 40,
                "%d and %d were sieved, and %d inexact", sieved[0], sieved[1], inexact);
}

// rint(y), between -100 and 100, on inputs from -9 to 9.
static void start_small_join(Trial *trial, TluBuilder *builder, TluRef y) {
    y = tlu_emit_with(builder, TLU_MIN, tlu_emit_with(builder, TLU_MAX, y, -100), 100);
    y = tlu_emit1(builder, TLU_RINT, y);
    start_trial(trial, tlu_builder_finish(builder, trial->arena, y, 2, 0), (TluRange){-9, 9},
                (TluRange){-9, 9});
}

// The finder must not call the form exact, and `prove` must not believe it if it does.
static void expect_inexact(const Trial *trial) {
    TluTable words = find(trial, tlu_kernel_at(0));
    TluForm form;
    EXPECT(tlu_form_read(trial->arena, &words, &form, NULL) && !form.is_exact);
    form.is_exact = true;
    words = tlu_form_write(&form, tlu_arena_array(trial->arena, sizeof(int64_t)));
    EXPECT(expect_methods_agree(trial, &words, &form, 0) > 0);
}

TEST(Forms, AJoinThatTellsTheZerosApartIsNotExact) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    Trial trial = {.arena = arena};
    TluRef a = tlu_emit_input(builder, 0), b = tlu_emit_input(builder, 1);
    TluRef product = tlu_emit2(builder, TLU_MUL, a, b);
    start_small_join(&trial, builder,
                     tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 50), product));
    expect_inexact(&trial);
}

TEST(Forms, AJoinWithAnInfiniteOperandIsNotExact) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    Trial trial = {.arena = arena};
    TluRef a =
        tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 8), tlu_emit_input(builder, 0));
    TluRef sum =
        tlu_emit2(builder, TLU_ADD, tlu_emit1(builder, TLU_FLOOR, a), tlu_emit_input(builder, 1));
    start_small_join(&trial, builder, tlu_emit_with(builder, TLU_MUL, sum, 0x1p-60));
    expect_inexact(&trial);
}

TEST(Forms, ASpikeInATermIsNotLeaptOver) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    Trial trial = {.arena = arena};
    TluRef a = tlu_emit_input(builder, 0), b = tlu_emit_input(builder, 1);
    start_small_join(&trial, builder,
                     tlu_emit2(builder, TLU_ADD, a, tlu_emit_with(builder, TLU_MAX, b, 99)));
    TluUnary same = tlu_unary_of_affine((TluAffine){{-200, 200}, {-100, 100}, .multiplier = 1});
    TluUnary spike =
        tlu_unary_of_thresholds((TluThresholds){2, (int64_t[]){-4, -3}, (int64_t[]){99, 50, 99}});
    TluForm form = {TLU_SUM, true, same, .terms = {same, spike}};
    TluTable words = tlu_form_write(&form, tlu_arena_array(arena, sizeof(int64_t)));
    EXPECT(tlu_form_read(arena, &words, &form, NULL));
    EXPECT_EQ(expect_methods_agree(&trial, &words, &form, 0), 49);
}

TEST(Forms, ExactTermsOfASumMustShareTheirScale) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    Trial trial = {.arena = arena};
    TluRef a = tlu_emit_input(builder, 0), b = tlu_emit_input(builder, 1);
    start_small_join(&trial, builder, tlu_emit2(builder, TLU_ADD, a, b));
    TluUnary same = tlu_unary_of_affine((TluAffine){{-99, 99}, {-99, 99}, .multiplier = 1}),
             twice = same;
    twice.affine.multiplier = 2;
    TluForm form = {TLU_SUM, true, same, {same, twice}, {0, 1}};
    TluTable words = tlu_form_write(&form, tlu_arena_array(arena, sizeof(int64_t)));
    EXPECT_EQ(expect_methods_agree(&trial, &words, &form, 0), 9);
}

// A kernel that rounded ties the wrong way would find and check a form with the same fault.
TEST(Forms, SamplesShowAKernelThatStepsOneInputLate) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluProgram programs[2];
    for (int late = 0; late < 2; late++) {
        g_autoptr(TluBuilder) builder = tlu_builder_new();
        TluRef y = tlu_emit_with(builder, TLU_SUB, tlu_emit_input(builder, 0), late);
        y = tlu_emit1(builder, TLU_FLOOR, tlu_emit_with(builder, TLU_DIV, y, 1000));
        programs[late] = tlu_builder_finish(builder, arena, y, 1, 0);
    }
    TluScanner *reference = tlu_reference_new(arena, &programs[0]);
    for (int late = 0; late < 2; late++) {
        Trial trial = {.arena = arena};
        TluForm form;
        start_trial(&trial, programs[late], (TluRange){77, 99777}, (TluRange){0, 0});
        TluTable words = find(&trial, tlu_kernel_at(0));
        TluScanner *kernel = tlu_enumerator_new(arena, tlu_kernel_at(0), &programs[late], 1 << 20);
        tlu_scanner_bind(kernel, NULL);
        TluSampler sampler = {kernel, reference, &(TluIndexing){.count = 1}};
        EXPECT(tlu_form_read(arena, &words, &form, NULL));
        EXPECT_EQ(tlu_sample_form(&sampler, &form, trial.cell.windows, 4, NULL), !late);
    }
}

enum { SPAN = 12 };

// Whether a line with small numbers has these values at 0 to SPAN - 1. Corners this close together
// leave no gap between slopes that such a denominator misses.
static bool has_small_line(const int64_t *values) {
    enum { UNIT = 256 };
    int64_t lo = MIN(values[0], values[SPAN - 1]), hi = MAX(values[0], values[SPAN - 1]);
    for (int64_t slope = -4 * UNIT; slope <= 4 * UNIT; slope++) {
        TluRange offsets = {INT64_MIN, INT64_MAX};
        for (int64_t x = 0; x < SPAN; x++) {
            int64_t offset = values[x] * UNIT - slope * x;
            offsets =
                tlu_range_meet(offsets, (TluRange){values[x] > lo ? offset : INT64_MIN,
                                                   values[x] < hi ? offset + UNIT - 1 : INT64_MAX});
        }
        if (offsets.lo <= offsets.hi)
            return true;
    }
    return false;
}

TEST(Forms, ALineIsFoundExactlyWhenThereIsOne) {
    int found = 0;
    for (guint32 seed = 0; seed < 2000 && !shim_failed(); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        int64_t all[SPAN] = {-3}, values[SPAN] = {-3}, before[SPAN], after[SPAN];
        TluSteps steps = {0, before, after, values};
        double slope = g_rand_double_range(random, 0.1, 1.8), height = g_rand_double(random);
        for (int x = 1; x < SPAN; x++) {
            int64_t rise = (int64_t)(height += slope * g_rand_double_range(random, 0.7, 1.3));
            height -= (double)rise;
            all[x] = all[x - 1] + (seed % 2 ? rise : -rise);
            before[steps.count] = (after[steps.count] = x) - 1;
            values[steps.count += rise > 0] = all[x];
        }
        TluAffine line;
        bool is_found = tlu_line_fit(&steps, &line);
        EXPECT_THAT(is_found == has_small_line(all), "seed %u", seed);
        for (int x = 0; is_found && x < SPAN; x++)
            EXPECT_EQ(tlu_affine_apply(&line, x), all[x]);
        found += is_found;
    }
    EXPECT_THAT(found > 500 && found < 1800, "%d had a line", found);
}

// The form of floor(x / divisor) or its square root, on a window with too many steps to list.
static TluForm find_dense(Trial *trial, double divisor, bool takes_root, TluRange window) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef y = tlu_emit_with(builder, TLU_DIV, tlu_emit_input(builder, 0), divisor);
    y = tlu_emit1(builder, TLU_FLOOR, takes_root ? tlu_emit1(builder, TLU_SQRT, y) : y);
    y = tlu_emit_with(builder, TLU_MAX, y, -5);
    start_trial(trial, tlu_builder_finish(builder, trial->arena, y, 1, 0), window,
                (TluRange){0, 0});
    TluTable words = find(trial, tlu_kernel_at(0));
    TluForm form;
    EXPECT(tlu_form_read(trial->arena, &words, &form, NULL) && !form.is_exact);
    return form;
}

TEST(Forms, AnIntegerDivisionOfTooManyStepsIsStillExact) {
    static const int64_t DIVISORS[] = {1, 3, 8, 10, -7};
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    for (size_t i = 0; i < G_N_ELEMENTS(DIVISORS); i++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        Trial trial = {.arena = arena};
        TluForm form = find_dense(&trial, (double)DIVISORS[i], false, tlu_range_of_bits(29));
        EXPECT(form.kind == TLU_AFFINE);
        for (int k = 0; k < 100000 && !shim_failed(); k++) {
            int64_t x = g_rand_int_range(random, -(1 << 28), 1 << 28), rest = x % DIVISORS[i];
            int64_t quotient = x / DIVISORS[i] - (rest && (rest < 0) != (DIVISORS[i] < 0));
            EXPECT_EQ(plain_form(&form, x, 0), MAX(quotient, -5));
        }
    }
}

TEST(Forms, ACurveOfTooManyStepsGetsThresholdsThroughSamples) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Trial trial = {.arena = arena};
    TluRange window = {INT64_C(1) << 42, INT64_C(1) << 44};
    TluForm form = find_dense(&trial, 1, true, window);
    EXPECT(form.kind == TLU_THRESHOLDS);
    // The root is steepest at the start, where a sample's 3 * 2^26 inputs take it up by 48.
    for (int64_t x = window.lo; x <= window.hi && !shim_failed(); x += 123456789)
        EXPECT(ABS(plain_form(&form, x, 0) - (int64_t)sqrt((double)x)) <= 25);
}
