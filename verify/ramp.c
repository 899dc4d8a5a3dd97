#include "verify/ramp.h"

G_STATIC_ASSERT(sizeof(long) == sizeof(int64_t)); // GMP's small integers are longs

void tlu_ramp_init(TluRamp *ramp) {
    mpz_inits(ramp->slope, ramp->start, ramp->scale, NULL);
}

void tlu_ramp_clear(TluRamp *ramp) {
    mpz_clears(ramp->slope, ramp->start, ramp->scale, NULL);
}

static void numerator_at(mpz_t result, const TluRamp *ramp, int64_t x) {
    mpz_mul_si(result, ramp->slope, x);
    mpz_add(result, result, ramp->start);
}

// Sets what is added before the floor is taken. Two floors in a row equal one floor, so the first
// rounding of the `double` scheme only adds its own half, or subtracts it for a negative input.
static void set_rounding(TluRamp *ramp, const TluRebase *rebase, bool is_negative) {
    const unsigned long first_half = 1UL << (TLU_MANTISSA_BITS - 1);
    mpz_sub_ui(ramp->start, ramp->scale, rebase->scheme == TLU_BY_AWAY && is_negative);
    mpz_fdiv_q_2exp(ramp->start, ramp->start, 1);
    if (rebase->scheme == TLU_BY_FLOOR)
        mpz_set_ui(ramp->start, 0);
    if (rebase->scheme == TLU_BY_DOUBLE && rebase->shift > TLU_MANTISSA_BITS)
        (is_negative ? mpz_sub_ui : mpz_add_ui)(ramp->start, ramp->start, first_half);
}

int64_t tlu_ramp_at(TluRamp *ramp, const TluRebase *rebase, int64_t divisor, int64_t x) {
    mpz_t value;
    mpz_init_set_si(value, rebase->zero);
    mpz_set_si(ramp->slope, rebase->multiplier);
    mpz_set_si(ramp->scale, divisor);
    mpz_mul_2exp(ramp->scale, ramp->scale, (mp_bitcnt_t)rebase->shift);
    set_rounding(ramp, rebase, x < 0);
    mpz_addmul(ramp->start, ramp->scale, value);
    numerator_at(value, ramp, x);
    mpz_fdiv_q(value, value, ramp->scale);
    int64_t result = mpz_cmp_si(value, rebase->lo) < 0   ? rebase->lo
                     : mpz_cmp_si(value, rebase->hi) > 0 ? rebase->hi
                                                         : mpz_get_si(value);
    if (result == rebase->lo || result == rebase->hi) {
        mpz_set_si(ramp->slope, 0);
        mpz_set_si(ramp->start, result);
        mpz_set_si(ramp->scale, 1);
    }
    mpz_clear(value);
    return result;
}

int64_t tlu_ramp_apply(const TluRebase *rebase, int64_t x) {
    TluRamp ramp;
    tlu_ramp_init(&ramp);
    int64_t value = tlu_ramp_at(&ramp, rebase, 1, x);
    tlu_ramp_clear(&ramp);
    return value;
}

// The sum counts the lattice points under a line. After the integer parts of the slope and start
// are removed, what remains is the same count with the axes exchanged, as in Euclid's algorithm.
void tlu_ramp_sum(mpz_t sum, const TluRamp *ramp, TluRange inputs) {
    mpz_t count, slope, start, scale, whole, pairs;
    mpz_inits(count, slope, start, scale, whole, pairs, NULL);
    mpz_set_si(count, inputs.hi - inputs.lo + 1);
    mpz_set(slope, ramp->slope);
    mpz_set(scale, ramp->scale);
    numerator_at(start, ramp, inputs.lo);
    mpz_set_ui(sum, 0);
    while (mpz_sgn(count)) {
        mpz_fdiv_qr(whole, slope, slope, scale);
        mpz_bin_ui(pairs, count, 2);
        mpz_addmul(sum, whole, pairs);
        mpz_fdiv_qr(whole, start, start, scale);
        mpz_addmul(sum, whole, count);
        mpz_addmul(start, slope, count);
        mpz_fdiv_qr(count, start, start, scale);
        mpz_swap(slope, scale);
    }
    mpz_clears(count, slope, start, scale, whole, pairs, NULL);
}

int64_t tlu_ramp_gap(const TluRamp *a, const TluRamp *b, int64_t x) {
    mpz_t gap, other;
    mpz_inits(gap, other, NULL);
    numerator_at(gap, a, x);
    numerator_at(other, b, x);
    mpz_mul(gap, gap, b->scale);
    mpz_submul(gap, other, a->scale);
    mpz_mul(other, a->scale, b->scale);
    mpz_fdiv_q(gap, gap, other);
    int64_t result = mpz_get_si(gap);
    mpz_clears(gap, other, NULL);
    return result;
}
