// `prove` against `enumerate` where domains are large enough for intervals to matter.
#include <inttypes.h>

#include "src/program/builder.h"
#include "tests/shim/shim.h"
#include "tests/unit/plain_loop.h"
#include "tests/unit/program_text.h"
#include "tests/unit/quantizers.h"
#include "verify/checker.h"
#include "verify/random.h"

// The first cell's results. `allowance` makes `prove` stop and go on again many times.
static TluTally judge_cell(const TluSite *site, TluMethod method, const TluKernel *kernel,
                           uint64_t allowance) {
    TluSiteInfo info = tlu_site_info(site);
    g_autoptr(TluChecker) checker = tlu_checker_new(method, kernel, &site->program, &info);
    const TluCell *cell = site->cells;
    TluSlice slice = {
        0, 1, {cell->lo[0], cell->lo[1]}, {cell->hi[0], cell->hi[1]}, .output = {-100, 100}};
    TluTable table;
    TluTally tally = {0};
    tlu_checker_bind(checker, tlu_site_binding(site, 0));
    if (!tlu_checker_build(checker, &table, NULL))
        return tally;
    do
        tlu_checker_allow(checker, allowance);
    while (!tlu_checker_compare(checker, &table, &slice, &tally));
    return tally;
}

static const TluKernel *some_kernel(guint32 seed) {
    return tlu_kernel_at(seed % 3) ? tlu_kernel_at(seed % 3) : tlu_kernel_at(0);
}

TEST(Prove, EqualsEnumerateOnThousandsOfRandomPrograms) {
    int mostly_settled = 0;
    for (guint32 seed = 0; seed < 4000 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        uint32_t recipes[MAX_RANDOM_CELLS];
        TluSite site = random_site(seed, 7, arena, recipes);
        TluTally expected = judge_cell(&site, TLU_ENUMERATE, tlu_kernel_at(0), UINT64_MAX);
        TluTally got =
            judge_cell(&site, TLU_PROVE, some_kernel(seed), seed % 2 ? 2000 : UINT64_MAX);
        EXPECT_THAT(tlu_tally_equal(&got, &expected),
                    "seed %u: %" PRIu64 " inexact, not %" PRIu64 "%s", seed,
                    tlu_tally_inexact(&got), tlu_tally_inexact(&expected),
                    program_text(&site.program));
        EXPECT_EQ(expected.evaluated, expected.points);
        mostly_settled += got.evaluated < got.points / 2;
        tlu_tally_clear(&got);
        tlu_tally_clear(&expected);
    }
    EXPECT_THAT(mostly_settled > 1500, "only %d trials relied on intervals", mostly_settled);
}

typedef TluRef (*Curve)(TluBuilder *builder, TluRef x);

static TluRef gelu(TluBuilder *builder, TluRef x) {
    TluRef scaled = in_float32(builder, TLU_DIV, x, tlu_emit_literal(builder, G_SQRT2));
    TluRef curve = tlu_emit_round(builder, tlu_emit1(builder, TLU_ERF, scaled), TLU_F32);
    return in_float32(builder, TLU_MUL, x,
                      in_float32(builder, TLU_ADD, curve, tlu_emit_literal(builder, 1)));
}

static TluRef silu(TluBuilder *builder, TluRef x) {
    TluRef growth = tlu_emit1(builder, TLU_EXP, tlu_emit1(builder, TLU_NEG, x));
    TluRef gate = in_float32(builder, TLU_DIV, tlu_emit_literal(builder, 1),
                             tlu_emit_with(builder, TLU_ADD, growth, 1));
    return in_float32(builder, TLU_MUL, x, gate);
}

static TluRef hard_swish(TluBuilder *builder, TluRef x) {
    TluRef gate = tlu_emit_with(builder, TLU_ADD, tlu_emit_with(builder, TLU_DIV, x, 6), 0.5);
    gate = tlu_emit_with(builder, TLU_MAX, tlu_emit_with(builder, TLU_MIN, gate, 1), 0);
    return in_float32(builder, TLU_MUL, x, gate);
}

static TluRef logarithm(TluBuilder *builder, TluRef x) {
    return tlu_emit1(builder, TLU_LOG, x);
}

static TluRef reciprocal(TluBuilder *builder, TluRef x) {
    return in_float32(builder, TLU_DIV, tlu_emit_literal(builder, 1), x);
}

static TluRef cosine(TluBuilder *builder, TluRef x) {
    return tlu_emit1(builder, TLU_COS, x);
}

// An int8 activation of a 40-bit accumulator that spans -50 to 50.
static TluSite wide_site(TluArena *arena, Curve curve) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef x = in_float32(builder, TLU_MUL, tlu_emit_input(builder, 0),
                          tlu_emit_literal(builder, 50 * 0x1p-39));
    TluRef y = tlu_emit1(
        builder, TLU_RINT,
        in_float32(builder, TLU_DIV, curve(builder, x), tlu_emit_literal(builder, 0.05F)));
    y = tlu_emit_with(builder, TLU_MIN, tlu_emit_with(builder, TLU_MAX, y, -128), 127);
    TluCell cell = {.lo = {-(INT64_C(1) << 39)}, .hi = {(INT64_C(1) << 39) - 1}};
    return (TluSite){.program = tlu_builder_finish(builder, arena, y, 1, 0),
                     .inputs = {{.rule = {TLU_TRUNCATE, 28, 12, .is_signed = true}}},
                     .cells = tlu_arena_copy(arena, &cell, 1, sizeof cell)};
}

TEST(Prove, EvaluatesLittleOfAFortyBitDomainWhereTheFunctionTurnsOrIsUndefined) {
    static const Curve NONLINEAR_OPS[] = {gelu, silu, hard_swish, logarithm, reciprocal, cosine};
    for (size_t i = 0; i < G_N_ELEMENTS(NONLINEAR_OPS); i++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        TluSite site = wide_site(arena, NONLINEAR_OPS[i]);
        TluTally tally = judge_cell(&site, TLU_PROVE, tlu_kernel_at(0), UINT64_MAX);
        EXPECT_EQ(tally.points, 0x1p40);
        EXPECT_EQ(tally.faults[TLU_UNDEFINED], NONLINEAR_OPS[i] == logarithm ? 0x1p39 : 0);
        EXPECT_THAT(tally.evaluated < tally.points / 10000,
                    "curve %zu took %" PRIu64 " evaluations", i, tally.evaluated);
        tlu_tally_clear(&tally);
    }
}
