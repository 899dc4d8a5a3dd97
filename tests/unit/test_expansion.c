#include <glib.h>
#include <math.h>

#include "src/kernel/expansion.h"
#include "src/program/elementary.h"
#include "tests/shim/shim.h"

// Anywhere near `x` that its expansion claims to cover, the very edges included.
static void expect_accurate(TluPrimitive op, double x, double place) {
    TluExpansion series;
    if (!tlu_expand(op, x, x, &series))
        return;
    double offset = series.is_flat ? x - series.centre : place * series.radius, sum = 0;
    x = series.is_flat ? x : series.centre + offset;
    for (int k = TLU_TERMS; k-- > 0;)
        sum = sum * (x - series.centre) + series.terms[k];
    double exact = tlu_elementary_exact(op, x, 0);
    double allowed = (fabs(exact) * TLU_ESTIMATE_MARGIN + TLU_ESTIMATE_SLACK) / 64;
    EXPECT_THAT(isinf(sum) ? exact > TLU_ESTIMATE_HUGE : fabs(sum - exact) <= allowed,
                "%s(%a) is %a, not %a", tlu_primitive_name(op), x, sum, exact);
}

TEST(Expansions, StayFarInsideTheMarginAgainstMpfr) {
    static const TluPrimitive OPS[] = {TLU_EXP, TLU_EXPM1, TLU_ERF, TLU_TANH};
    static const double PLACES[] = {-1, -0.3, 0x1p-30, 0.7, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(OPS); i++) {
        EXPECT(tlu_expand(OPS[i], 0.999, 1.001, &(TluExpansion){0}));
        for (int k = -120 * 32; k < 720 * 32 && !shim_failed(); k += abs(k) < 22 * 32 ? 1 : 7)
            for (size_t p = 0; p < G_N_ELEMENTS(PLACES); p++)
                expect_accurate(OPS[i], k / 32.0 + 1e-9, PLACES[p]);
    }
}

TEST(Expansions, AreNotMadeForScatteredArgumentsOrOtherFunctions) {
    TluExpansion series = {0};
    EXPECT(!tlu_expand(TLU_ERF, 1, 1.1, &series));
    EXPECT(!tlu_expand(TLU_ERF, 7, 5, &series));
    EXPECT(!tlu_expand(TLU_ERF, NAN, NAN, &series));
    EXPECT(!tlu_expand(TLU_EXP, INFINITY, INFINITY, &series));
    EXPECT(!tlu_expand(TLU_LOG, 2, 2, &series));
    EXPECT_EQ(series.radius, 0);
}
