// The yardstick for `enumerate`: one AVX-512 loop, written by hand for MatMul + Relu and no other
// site. It builds each table entry as it comes to it, and counts errors in registers.
//
// Reads "shift output_scale output_zero" and then "lo hi scale" for each channel from stdin, as
// doubles. Prints the points, the inexact points and the largest error.
#include <immintrin.h>
#include <inttypes.h>
#include <stdio.h>

typedef struct {
    double shift, scale, zero;
} Quantizer;

typedef struct {
    double lo, hi, scale;
} Channel;

typedef struct {
    uint64_t points, inexact;
    __m512 max_error;
} Totals;

static inline __m512 activate(__m512d low, __m512d high, double scale, const Quantizer *quantizer) {
    __m256 first = _mm512_cvtpd_ps(low * scale), second = _mm512_cvtpd_ps(high * scale);
    __m512 y = _mm512_insertf32x8(_mm512_castps256_ps512(first), second, 1);
    y = _mm512_max_ps(y, _mm512_setzero_ps()) / (float)quantizer->scale;
    y = _mm512_roundscale_ps(y, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm512_min_ps(y + (float)quantizer->zero, _mm512_set1_ps(127));
}

// The `count` inputs from `first` on all round to `centre`.
static void sweep_entry(int64_t first, int64_t count, int64_t centre, double scale,
                        Quantizer quantizer, Totals *totals) {
    __m512d middle = _mm512_set1_pd((double)centre);
    __m512d low = _mm512_setr_pd(0, 1, 2, 3, 4, 5, 6, 7) + (double)first, high = low + 8;
    __m512 entry = activate(middle, middle, scale, &quantizer), max_error = totals->max_error;
    uint64_t inexact = 0;
    for (; count > 0; count -= 16, low += 16, high += 16) {
        __m512 y = activate(low, high, scale, &quantizer);
        __mmask16 lanes = count >= 16 ? 0xffff : (__mmask16)((1U << count) - 1);
        __mmask16 differs = _mm512_mask_cmp_ps_mask(lanes, y, entry, _CMP_NEQ_OQ);
        if (differs) {
            inexact += (uint64_t)__builtin_popcount(differs);
            max_error = _mm512_mask_max_ps(max_error, differs, max_error, _mm512_abs_ps(y - entry));
        }
    }
    totals->inexact += inexact;
    totals->max_error = max_error;
}

int main(void) {
    Quantizer quantizer;
    Totals totals = {0};
    if (fread(&quantizer, sizeof quantizer, 1, stdin) != 1)
        return 2;
    int64_t step = INT64_C(1) << (int)quantizer.shift;
    for (Channel channel; fread(&channel, sizeof channel, 1, stdin) == 1;) {
        int64_t end = (int64_t)channel.hi + 1;
        totals.points += (uint64_t)(end - (int64_t)channel.lo);
        for (int64_t x = (int64_t)channel.lo, next; x < end; x = next) {
            int64_t centre = (x + step / 2) & -step;
            next = centre + step - step / 2 < end ? centre + step - step / 2 : end;
            sweep_entry(x, next - x, centre, channel.scale, quantizer, &totals);
        }
    }
    printf("%" PRIu64 " %" PRIu64 " %.0f\n", totals.points, totals.inexact,
           _mm512_reduce_max_ps(totals.max_error));
    return 0;
}
