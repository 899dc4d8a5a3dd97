// Thresholds and their values nearly always lie close to a straight line. So a list of numbers is
// stored as the two ends of a line below them all, and then each number's height above that line.
#include "src/forms/words.h"

enum { KIND_MASK = 0xff, APPROXIMATE = 0x100, WORD_BITS = 64, MAX_HEIGHT_BITS = 56 };

// Goes from a first value to a last in equal parts, rounding down.
typedef struct {
    int64_t first, quotient;
    double remainder, parts;
} Line;

static Line line_through(int64_t first, int64_t last, uint32_t count) {
    int64_t parts = MAX(count, 2) - 1, remainder = ((last - first) % parts + parts) % parts;
    return (Line){first, (last - first - remainder) / parts, (double)remainder, (double)parts};
}

// Float64 holds the product, and the quotient is too far from the next integer to be rounded up to
// it.
G_STATIC_ASSERT(TLU_MAX_THRESHOLDS < 1 << 26);
TLU_INLINE int64_t line_at(Line line, int32_t i) {
    return line.first + i * line.quotient + (int32_t)(i * line.remainder / line.parts);
}

#define PUT(words, ...)                                                                            \
    g_array_append_vals(words, (int64_t[]){__VA_ARGS__},                                           \
                        sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

// Sets each number's height above the line, and returns their range, which holds 0.
TLU_VECTORISED static TluRange find_heights(const int64_t *numbers, int32_t count, Line line,
                                            int64_t *restrict heights) {
    int64_t least = 0, most = 0;
    for (int32_t i = 0; i < count; i++) {
        heights[i] = numbers[i] - line_at(line, i);
        least = MIN(least, heights[i]);
        most = MAX(most, heights[i]);
    }
    return (TluRange){least, most};
}

// Packs the heights above `floor` in place, and returns how many words they take.
static uint32_t pack_heights(int64_t *heights, uint32_t count, int64_t floor, int bits) {
    uint64_t pending = 0;
    uint32_t words = 0;
    int filled = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t height = (uint64_t)(heights[i] - floor);
        pending |= height << filled;
        if ((filled += bits) >= WORD_BITS) {
            heights[words++] = (int64_t)pending;
            filled -= WORD_BITS;
            pending = height >> (bits - filled);
        }
    }
    if (filled)
        heights[words++] = (int64_t)pending;
    return words;
}

static void put_list(GArray *words, const int64_t *numbers, uint32_t count) {
    enum { HEAD = 3 };
    int64_t first = count ? numbers[0] : 0, last = count ? numbers[count - 1] : 0;
    guint start = words->len;
    int64_t *head = &g_array_index(g_array_set_size(words, start + HEAD + count), int64_t, start);
    TluRange heights =
        find_heights(numbers, (int32_t)count, line_through(first, last, count), head + HEAD);
    int bits =
        heights.lo < heights.hi ? tlu_range_width((TluRange){0, heights.hi - heights.lo}) : 0;
    memcpy(head, (int64_t[]){first + heights.lo, last + heights.lo, bits}, HEAD * sizeof *head);
    g_array_set_size(words, start + HEAD +
                                (bits ? pack_heights(head + HEAD, count, heights.lo, bits) : 0));
}

static void put_unary(GArray *words, const TluUnary *unary) {
    const TluAffine *it = &unary->affine;
    if (unary->kind == TLU_AFFINE) {
        PUT(words, TLU_AFFINE, it->inputs.lo, it->inputs.hi, it->multiplier, it->offset, it->shift,
            it->outputs.lo, it->outputs.hi);
        return;
    }
    PUT(words, TLU_THRESHOLDS, unary->steps.count);
    put_list(words, unary->steps.thresholds, unary->steps.count);
    put_list(words, unary->steps.values, unary->steps.count + 1);
}

TluTable tlu_form_write(const TluForm *form, GArray *words) {
    g_array_set_size(words, 0);
    if (tlu_form_is_join(form->kind)) {
        PUT(words, form->kind, form->exponents[0], form->exponents[1]);
        put_unary(words, &form->terms[0]);
        put_unary(words, &form->terms[1]);
    }
    put_unary(words, &form->outer);
    g_array_index(words, int64_t, 0) |= form->is_exact ? 0 : APPROXIMATE;
    return (TluTable){TLU_FORM_WORDS, words->len, words->data};
}

// The words may be unaligned in a file's buffer, so they are copied out.
static int64_t word_at(const TluTable *words, size_t place) {
    int64_t word = 0;
    if (place < words->entries)
        memcpy(&word, (const char *)words->data + place * sizeof word, sizeof word);
    return word;
}

TluFormKind tlu_words_kind(const TluTable *words) {
    return word_at(words, 0) & KIND_MASK;
}

bool tlu_words_claim_exact(const TluTable *words) {
    return !(word_at(words, 0) & APPROXIMATE);
}

typedef struct {
    TluArena *arena;
    const TluTable *words;
    size_t next; // it may pass the end, where all words read as 0
} Reader;

static int64_t get(Reader *reader) {
    return word_at(reader->words, reader->next++);
}

static bool is_within(int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
}

static void get_heights(Reader *reader, uint32_t count, int bits, int64_t *heights) {
    uint64_t pending = 0, mask = (UINT64_C(1) << bits) - 1;
    int filled = 0;
    for (uint32_t i = 0; i < count; i++, filled -= bits) {
        uint64_t height = pending;
        pending >>= bits;
        if (filled < bits) {
            uint64_t word = (uint64_t)get(reader);
            height |= word << filled;
            pending = word >> (bits - filled);
            filled += WORD_BITS;
        }
        heights[i] = (int64_t)(height & mask);
    }
}

// Returns whether float64 holds every sum.
TLU_VECTORISED static bool add_line(Line line, int32_t count, int64_t *numbers) {
    int64_t misfits = 0;
    for (int32_t i = 0; i < count; i++) {
        numbers[i] += line_at(line, i);
        misfits |=
            (numbers[i] < -(int64_t)TLU_MAX_INTEGER) | (numbers[i] > (int64_t)TLU_MAX_INTEGER);
    }
    return !misfits;
}

// Returns NULL unless every number is an integer that float64 holds.
static const int64_t *get_list(Reader *reader, uint32_t count) {
    const int64_t most = INT64_C(1) << MAX_HEIGHT_BITS;
    int64_t first = get(reader), last = get(reader), bits = get(reader);
    if (!is_within(first, -most, most) || !is_within(last, -most, most) ||
        !is_within(bits, 0, MAX_HEIGHT_BITS) ||
        reader->next * WORD_BITS + count * (size_t)bits >
            (size_t)reader->words->entries * WORD_BITS)
        return NULL;
    int64_t *numbers = tlu_arena_try_alloc(reader->arena, (size_t)count + 1, sizeof *numbers);
    if (numbers && bits)
        get_heights(reader, count, (int)bits, numbers);
    return numbers && add_line(line_through(first, last, count), (int32_t)count, numbers) ? numbers
                                                                                          : NULL;
}

TLU_VECTORISED static bool is_rising(const int64_t *numbers, size_t count) {
    int64_t falls = 0;
    for (size_t k = 1; k < count; k++)
        falls |= numbers[k] <= numbers[k - 1];
    return !falls;
}

static bool get_thresholds(Reader *reader, TluUnary *unary) {
    int64_t count = get(reader);
    if (!is_within(count, 0, TLU_MAX_THRESHOLDS))
        return false;
    TluThresholds steps = {.count = (uint32_t)count};
    if (!(steps.thresholds = get_list(reader, steps.count)) ||
        !(steps.values = get_list(reader, steps.count + 1)) ||
        !is_rising(steps.thresholds, steps.count))
        return false;
    *unary = tlu_unary_of_thresholds(steps);
    return true;
}

static bool get_unary(Reader *reader, int64_t kind, TluUnary *unary) {
    if (kind != TLU_AFFINE)
        return kind == TLU_THRESHOLDS && get_thresholds(reader, unary);
    TluAffine it;
    int64_t *numbers[] = {&it.inputs.lo, &it.inputs.hi,  &it.multiplier, &it.offset,
                          &it.shift,     &it.outputs.lo, &it.outputs.hi};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *numbers[i] = get(reader);
    *unary = tlu_unary_of_affine(it);
    return tlu_affine_is_sound(&it);
}

static bool get_join(Reader *reader, TluForm *form) {
    for (int k = 0; k < TLU_MAX_INPUTS; k++) {
        int64_t exponent = get(reader);
        if (!is_within(exponent, -TLU_MAX_EXPONENT, TLU_MAX_EXPONENT))
            return false;
        form->exponents[k] = (int)exponent;
    }
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        if (!get_unary(reader, get(reader), &form->terms[k]))
            return false;
    TluRange all = tlu_form_combine_ranges(form->kind, form->terms[0].range, form->terms[1].range);
    return all.lo <= all.hi && get_unary(reader, get(reader), &form->outer);
}

bool tlu_form_read(TluArena *arena, const TluTable *words, TluForm *form, GError **error) {
    Reader reader = {arena, words, 0};
    int64_t kind = get(&reader) & ~(int64_t)APPROXIMATE;
    *form = (TluForm){.kind = tlu_words_kind(words), .is_exact = tlu_words_claim_exact(words)};
    bool is_read = kind == TLU_SUM || kind == TLU_PRODUCT ? get_join(&reader, form)
                                                          : get_unary(&reader, kind, &form->outer);
    return tlu_arena_check(arena, error) &&
           ((is_read && reader.next == words->entries) ||
            tlu_bad_input(error, "the numbers of its form are out of range"));
}
