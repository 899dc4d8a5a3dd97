#include "src/tables/index.h"
#include "tests/shim/shim.h"

TEST(Index, WidthIsTheFewestBits) {
    EXPECT_EQ(tlu_range_width((TluRange){0, 0}), 1);
    EXPECT_EQ(tlu_range_width((TluRange){-1, 0}), 1);
    EXPECT_EQ(tlu_range_width((TluRange){0, 255}), 8);
    EXPECT_EQ(tlu_range_width((TluRange){0, 256}), 9);
    EXPECT_EQ(tlu_range_width((TluRange){-128, 127}), 8);
    EXPECT_EQ(tlu_range_width((TluRange){-128, 128}), 9);
    EXPECT_EQ(tlu_range_width((TluRange){-129, -100}), 9);
}

TEST(Index, ExactTiesGoUpAndTruncationGoesDown) {
    TluIndexRule exact = {TLU_EXACT, 2, 4, .is_signed = true},
                 truncate = {TLU_TRUNCATE, 2, 4, .is_signed = true};
    EXPECT_EQ(tlu_index_of(exact, 1), 0);
    EXPECT_EQ(tlu_index_of(exact, 2), 1);
    EXPECT_EQ(tlu_index_of(exact, -2), 0);
    EXPECT_EQ(tlu_index_of(exact, -3), -1);
    EXPECT_EQ(tlu_index_of(truncate, 3), 0);
    EXPECT_EQ(tlu_index_of(truncate, -1), -1);
}

TEST(Index, RulesWorkedByHand) {
    static const struct {
        TluIndexOptions options;
        uint32_t inputs;
        TluRange domain;
        int shift, bits;
    } CASES[] = {
        {{16, 16, TLU_APPROXIMATE, .protects = true},
         1,
         {0, 255},
         0,
         8}, // nothing removed, so no slack
        {{8, 16, TLU_EXACT, .protects = true},
         1,
         {-32768, 32639},
         8,
         8}, // 32639 + 128 is the last that fits
        {{8, 16, TLU_EXACT, .protects = true}, 1, {-32768, 32640}, 8, 9},
        {{8, 16, TLU_EXACT, .protects = false}, 1, {-32768, 32767}, 8, 8},
        {{8, 16, TLU_TRUNCATE, .protects = true}, 1, {-32768, 32767}, 8, 8},
        {{8, 16, TLU_APPROXIMATE, .protects = true}, 1, {0, 65280}, 8, 9},
        {{8, 8, TLU_EXACT, .protects = true}, 1, {0, 65535}, 9, 8}, // no room for the extra bit
        {{16, 10, TLU_TRUNCATE, .protects = true}, 1, {0, 65535}, 6, 10}, // never above the maximum
        {{16, 16, TLU_EXACT, .protects = true}, 2, {0, 65535}, 9, 8},
        {{4, 16, TLU_EXACT, .protects = true}, 2, {0, 255}, 4, 5},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        TluIndexRule rule = tlu_index_rule(&CASES[i].options, CASES[i].inputs, CASES[i].domain);
        EXPECT_THAT(rule.shift == CASES[i].shift && rule.bits == CASES[i].bits,
                    "case %zu removes %d bits and keeps %d", i, rule.shift, rule.bits);
    }
}

TEST(Index, WindowsWorkedByHand) {
    static const struct {
        TluRounding rounding;
        TluRange window;
        int shift, bits;
    } CASES[] = {
        {TLU_APPROXIMATE, {-100, 155}, 0, 8}, // nothing removed, so no slack
        {TLU_EXACT, {7, 7}, 0, 1},
        {TLU_EXACT, {0, 256}, 1, 8},
        {TLU_EXACT, {1000, 1510}, 1, 8},
        {TLU_EXACT, {1000, 1511}, 2, 8}, // 511 / 2 would round to 256
        {TLU_TRUNCATE, {1000, 1511}, 1, 8},
        {TLU_APPROXIMATE, {1000, 1510}, 2, 8},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        TluIndexOptions options = {8, 16, CASES[i].rounding, .clamps = true};
        TluIndexRule rule = tlu_window_rule(&options, 1, CASES[i].window);
        EXPECT_THAT(rule.shift == CASES[i].shift && rule.bits == CASES[i].bits,
                    "case %zu removes %d bits and keeps %d", i, rule.shift, rule.bits);
        EXPECT_EQ(tlu_index_of(rule, -5000), 0);
        EXPECT_EQ(tlu_index_of(rule, 5000), tlu_index_of(rule, CASES[i].window.hi));
    }
}
