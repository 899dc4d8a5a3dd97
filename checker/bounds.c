// A range for each element of a tensor. Nothing here changes the bounds that it is given.
#include "check.h"

static Range *made[64]; // all that was allocated for the node that is being bounded
static int count_made;

// Goes to the next index along the axes that vary, in row-major order.
void step(Index *index, const Bounds *x) {
    for (int k = COLUMN; k >= 0; index->at[k--] = 0)
        if (x->varies[k] && ++index->at[k] < x->extent[k])
            return;
    index->is_past = true;
}

// Every access passes through here, so shapes that do not fit cannot reach outside an array.
int64_t place(const Bounds *x, const Index *index) {
    int64_t offset = 0;
    for (int k = 0; k < AXES; k++)
        if (x->varies[k]) {
            sane(index->at[k] >= 0 && index->at[k] < x->extent[k]);
            offset = offset * x->extent[k] + index->at[k];
        }
    return offset;
}

static int64_t count_ranges(const Bounds *x) {
    double count = 1;
    for (int k = 0; k < AXES; k++)
        count *= x->varies[k] ? x->extent[k] : 1;
    sane(count < 0x1p32);
    return count;
}

// The bits of ONNX's integer types, by number, and negative if they are signed.
enum { FLOAT32 = 1, FLOAT64 = 11 };
static const int bits_of[] = {0, 0, 8, -8, 16, -16, -32, -64, 0,  1, 0, 0, 32, 64,
                              0, 0, 0, 0,  0,  0,   0,   4,   -4, 0, 0, 2, -2};

static int size_of(int64_t type) {
    return type == FLOAT32 ? 4 : type == FLOAT64 ? 8 : (abs(bits_of[type]) + 7) / 8;
}

Range range_of_type(int64_t type) {
    sane(type >= 0 && type < COUNT(bits_of));
    double n = ldexp(1, abs(bits_of[type]));
    return n == 1 ? ANYTHING : bits_of[type] > 0 ? span(0, n - 1) : span(-n / 2, n / 2 - 1);
}

Range element(const Bounds *x, const Index *index) {
    if (x->ranges)
        return x->ranges[place(x, index)];
    union {
        uint64_t word;
        float float32;
        double float64;
    } it = {0};
    int size = size_of(x->type), spare = 64 - 8 * size;
    memcpy(&it, &x->bytes[place(x, index) * size], size);
    if (bits_of[x->type] < 0)
        return point((int64_t)(it.word << spare) >> spare);
    return point(x->type == FLOAT32 ? it.float32 : x->type == FLOAT64 ? it.float64 : it.word);
}

// A shape with no ranges yet. A rank of -1 is unknown.
Bounds shaped(const int64_t *extents, int64_t rank, bool varies) {
    Bounds x = {.extent = {1}};
    sane(rank >= -1 && rank < AXES);
    for (int k = 1; k < AXES; k++) {
        x.extent[k] = rank < 0 ? -1 : k < AXES - rank ? 1 : extents[k - (AXES - rank)];
        x.varies[k] = varies && x.extent[k] > 1;
        sane(x.extent[k] >= -1 && x.extent[k] < 0x1p40);
    }
    return x;
}

Bounds filled(Bounds x, Range range) {
    sane(count_made < COUNT(made));
    made[count_made++] = x.ranges = allocate(count_ranges(&x), sizeof range);
    for (int64_t i = count_ranges(&x); i--;)
        x.ranges[i] = range;
    return x;
}

void keep_only(const Bounds *x) {
    while (count_made)
        if (made[--count_made] != x->ranges)
            free(made[count_made]);
}

// A size of -1 means one element. Nothing is assumed of a type that it cannot read, like float16.
Bounds constant(Bounds shape, int64_t type, const char *bytes, int64_t size) {
    Range any = range_of_type(type);
    Bounds x = shaped(&shape.extent[1], COLUMN, true);
    if (!size_of(type) || !size)
        return filled(shape, any);
    sane(size < 0 ? count_ranges(&x) == 1 : count_ranges(&x) * size_of(type) == size);
    x.bytes = bytes, x.type = type;
    return x;
}

// The shape that the two broadcast to. It varies wherever either does.
Bounds broadcast(Bounds a, Bounds b) {
    for (int k = 0; k < AXES; k++) {
        sane(a.extent[k] == b.extent[k] || llabs(a.extent[k]) == 1 || llabs(b.extent[k]) == 1);
        a.extent[k] = a.extent[k] == 1 || llabs(b.extent[k]) != 1 ? b.extent[k] : a.extent[k];
        a.varies[k] |= b.varies[k];
    }
    return a;
}

Bounds combined(int op, Bounds a, Bounds b) {
    Bounds y = filled(broadcast(a, b), ZERO);
    EACH (i, y)
        y.ranges[place(&y, &i)] = exactly(op, element(&a, &i), element(&b, &i));
    return y;
}

// Axis k of x becomes axis to[k], or is folded away if that is -1. With a factor, that gives the
// sums of their products, and with none the hull of the elements.
Bounds folded(Bounds x, const Bounds *factor, const int *to) {
    Bounds all = factor ? broadcast(x, *factor) : x, y = shaped(NULL, 0, false);
    Range repeats = point(1);
    for (int k = 0; k < AXES; k++)
        if (to[k] >= 0)
            y.extent[to[k]] = all.extent[k], y.varies[to[k]] = all.varies[k];
        else if (!all.varies[k])
            repeats = exactly(MUL, repeats, all.extent[k] < 0 ? UNBOUNDED : point(all.extent[k]));
    y = filled(y, factor ? ZERO : NOTHING);
    EACH (i, all) {
        Index j = {0};
        for (int k = 0; k < AXES; k++)
            if (to[k] >= 0)
                j.at[to[k]] = i.at[k];
        Range *sum = &y.ranges[place(&y, &j)], term = element(&x, &i);
        term = factor ? exactly(MUL, exactly(MUL, term, element(factor, &i)), repeats) : term;
        *sum = factor ? exactly(ADD, *sum, term) : hull(*sum, term);
    }
    return y;
}

// Folds away the axes whose bits are set. If it `closes`, the other axes move up to fill the gaps.
Bounds reduced(Bounds x, const Bounds *factor, unsigned axes, bool closes) {
    int to[AXES];
    for (int k = COLUMN, next = COLUMN; k >= 0; k--)
        to[k] = axes >> k & 1 ? -1 : closes ? next-- : k;
    return folded(x, factor, to);
}

// Bounds that hold those of x, and do not vary along the axes whose bits are set.
Bounds merged(Bounds x, unsigned axes) {
    Bounds y = reduced(x, NULL, axes, false);
    memcpy(y.extent, x.extent, sizeof y.extent);
    return y;
}

// If an extent is unknown, any element of x may come to any place.
Bounds reshaped(Bounds x, Bounds shape) {
    Bounds from = shaped(&x.extent[1], COLUMN, true), y = shaped(&shape.extent[1], COLUMN, true);
    bool is_known = true;
    for (int k = 0; k < AXES; k++)
        is_known &= x.extent[k] > 0 && y.extent[k] > 0;
    sane(!is_known || count_ranges(&from) == count_ranges(&y));
    if (!is_known || count_ranges(&x) == 1)
        return filled(shape, *merged(x, -1).ranges);
    y = filled(y, ZERO);
    EACH (i, from)
        y.ranges[place(&from, &i)] = element(&x, &i);
    return y;
}

// The same bounds in less room. Merging is always sound, so this can only cost precision.
Bounds compressed(Bounds x) {
    for (int k = 0; k < AXES; k++) {
        Bounds y = x.varies[k] ? merged(x, 1 << k) : x;
        Index i = {.is_past = !x.varies[k]};
        while (!i.is_past && contains(element(&x, &i), element(&y, &i)))
            step(&i, &x);
        x = i.is_past ? y : x;
    }
    return x;
}
