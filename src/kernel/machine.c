// The accumulator machine. The build compiles this file twice for each instruction set: once with a
// tile that fills the registers, and once with a small tile.
//
// A tile of inputs lives in `acc`, which the compiler keeps in vector registers because every loop
// over it is unrolled. Each micro-op thus costs one well-predicted jump for a whole tile.
#include "src/kernel/kernel.h"
#include "src/kernel/simd.h"
#include "src/program/elementary.h"

#define EACH_REGISTER(count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

#define BY_SLEEF(op, name, arity, accuracy, ...)                                                   \
    case op: return ESTIMATE(name, accuracy)(TLU_OPERANDS_##arity);

static Wide estimate(TluPrimitive op, Wide a, Wide b) {
#ifdef ESTIMATE
    switch (op) {
        TLU_ELEMENTARY_FUNCTIONS(BY_SLEEF)
    default: return a;
    }
#else
    for (int lane = 0; lane < WIDE_LANES; lane++)
        a[lane] = tlu_elementary_estimate(op, a[lane], b[lane]);
    return a;
#endif
}

static Wide apply_lanewise(TluPrimitive op, Wide a, Wide b) {
    for (int lane = 0; lane < WIDE_LANES; lane++)
        a[lane] = tlu_primitive_apply(op, a[lane], b[lane], 0);
    return a;
}

// A NaN lane may count as covered, since the series then gives NaN.
static inline bool covers(const TluExpansion *expansion, const Wide *arguments, int count) {
    Wide farthest[2] = {{0}};
    EACH_REGISTER (count)
        farthest[i % 2] = GREATER(farthest[i % 2], MAGNITUDE(arguments[i] - expansion->centre));
    return !ANY_BIT((Bits)(GREATER(farthest[0], farthest[1]) >= expansion->radius));
}

// Replaces the arguments with estimates, if one expansion can serve them all.
static inline bool sum_series(TluPrimitive op, TluExpansion *expansion, Wide *values, int count) {
    if (!covers(expansion, values, count) &&
        !(tlu_expand(op, values[0][0], values[count - 1][WIDE_LANES - 1], expansion) &&
          covers(expansion, values, count)))
        return false;
    const TluExpansion series = *expansion;
    if (series.is_flat) {
        EACH_REGISTER (count)
            values[i] = MULTIPLY_ADD(values[i], SPLAT(Wide, 0.0), SPLAT(Wide, series.terms[0]));
        return true;
    }
    EACH_REGISTER (count) {
        Wide offset = values[i] - series.centre, sum = SPLAT(Wide, series.terms[TLU_TERMS - 1]);
        for (int k = TLU_TERMS - 1; k-- > 0;)
            sum = MULTIPLY_ADD(sum, offset, SPLAT(Wide, series.terms[k]));
        values[i] = sum;
    }
    return true;
}

// Runs a micro-op that is too long to inline. It works on a copy of the tile in memory.
static __attribute__((noinline)) void call(const TluMachine *machine, const TluUop *uop,
                                           Wide *tile) {
    if (uop->code == TLU_UOP_CODE(TLU_UOP_ROUND, TLU_WIDE)) {
        for (int i = 0; i < REGISTERS; i++)
            for (int lane = 0; lane < WIDE_LANES; lane++)
                tile[i][lane] = tlu_round(tile[i][lane], uop->a);
        return;
    }
    TluPrimitive op = uop->b;
    TluExpansion *expansion = &machine->expansions[uop - machine->uops];
    if (sum_series(op, expansion, tile, REGISTERS))
        return;
    const Wide *slot = (const Wide *)machine->slots + (size_t)uop->a * REGISTERS;
    for (int i = 0; i < REGISTERS; i++) {
        Wide a = tile[i], b = tlu_primitive_arity(op) > 1 ? slot[i] : a;
        Bits extreme = (MAGNITUDE(a) > TLU_ESTIMATE_REACH) | (MAGNITUDE(b) > TLU_ESTIMATE_REACH);
        if (!tlu_primitive_is_elementary(op))
            tile[i] = apply_lanewise(op, a, b);
        else if (!sum_series(op, expansion, &tile[i], 1))
            tile[i] = NAN_WHERE(extreme, estimate(op, a, b));
    }
}

static inline Wide below(Wide estimated) {
    Wide capped = LESSER(estimated, SPLAT(Wide, TLU_ESTIMATE_HUGE));
    return capped - MULTIPLY_ADD(MAGNITUDE(capped), SPLAT(Wide, TLU_ESTIMATE_MARGIN),
                                 SPLAT(Wide, TLU_ESTIMATE_SLACK));
}

// Keeps in `farthest` how far an estimate has been from its rounded value.
static inline Narrow estimate_rescale(const TluRescaleEstimate *by, Narrow x, Narrow *farthest) {
    Narrow lo = SPLAT(Narrow, by->lo), hi = SPLAT(Narrow, by->hi), t = x * by->slope;
    t = GREATER(t, lo);
    t = LESSER(t, hi);
    Narrow rounded = RINT(t), distance = MAGNITUDE(t - rounded);
    *farthest = GREATER(*farthest, distance);
    return rounded + by->zero;
}

#define COUNT8(n) (n), (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7
#define COUNT32(n) COUNT8(n), COUNT8((n) + 8), COUNT8((n) + 16), COUNT8((n) + 24)
#define COUNTING                                                                                   \
    { COUNT32(0), COUNT32(32), COUNT32(64), COUNT32(96) }
static const _Alignas(64) double COUNTING_Wide[] = COUNTING;
static const _Alignas(64) float COUNTING_Narrow[] = COUNTING;

// The macros below write a micro-op's cases for both lane formats. In each expression, `a` is a
// register of the accumulator and `b` is the same lanes of the operand.
#define FLAG_Wide TLU_WIDE
#define FLAG_Narrow TLU_NARROW
#define USED_Wide REGISTERS
#define USED_Narrow (REGISTERS / 2)
#define MEMBER_Wide wide
#define MEMBER_Narrow narrow
#define SCALAR_Wide(x) (x)
#define SCALAR_Narrow(x) ((float)(x))

#define SLOT(Lanes, number) ((Lanes)slots[(size_t)(number)*REGISTERS + i])
#define CONSTANT(Lanes) SPLAT(Lanes, constants[uop->a].MEMBER_##Lanes)

#define CASE(op, Lanes, flags, operand, expression)                                                \
    case TLU_UOP_CODE(op, FLAG_##Lanes | (flags)):                                                 \
        EACH_REGISTER (USED_##Lanes) {                                                             \
            G_GNUC_UNUSED Lanes a = (Lanes)acc[i], b = (operand);                                  \
            acc[i] = (Wide)(expression);                                                           \
        }                                                                                          \
        continue;

#define UNARY(op, expression) CASE(op, Wide, 0, a, expression) CASE(op, Narrow, 0, a, expression)
#define ON_SLOT(op, expression)                                                                    \
    CASE(op, Wide, 0, SLOT(Wide, uop->a), expression)                                              \
    CASE(op, Narrow, 0, SLOT(Narrow, uop->a), expression)
#define ON_CONSTANT(op, expression)                                                                \
    CASE(op, Wide, TLU_CONSTANT, CONSTANT(Wide), expression)                                       \
    CASE(op, Narrow, TLU_CONSTANT, CONSTANT(Narrow), expression)
#define BINARY(op, expression) ON_SLOT(op, expression) ON_CONSTANT(op, expression)

// Generates start + i * stride. This is exact, because the lanes can hold these integers.
#define PROGRESSION(Lanes)                                                                         \
    MULTIPLY_ADD(((const Lanes *)COUNTING_##Lanes)[i], SPLAT(Lanes, SCALAR_##Lanes(feed->stride)), \
                 SPLAT(Lanes, SCALAR_##Lanes(feed->start + (double)(tile * TILE) * feed->stride)))

// Collects in `mismatches` the lanes that differ from `awaited`.
#define FIND_MISMATCHES(Lanes)                                                                     \
    if (isnan(awaited))                                                                            \
        EACH_REGISTER (USED_##Lanes)                                                               \
            mismatches |= (Bits)((Lanes)acc[i] == (Lanes)acc[i]);                                  \
    else                                                                                           \
        EACH_REGISTER (USED_##Lanes)                                                               \
        mismatches |= (Bits)acc[i] ^ (Bits)awaited_##Lanes

// NOLINTNEXTLINE(readability-function-size): one function, or the tile would leave its registers
static size_t run(const TluMachine *machine, const TluFeed *feeds, size_t tiles, double *out,
                  double awaited) {
    const TluConstant *constants = machine->constants;
    Wide *slots = (Wide *)machine->slots;
    Wide acc[REGISTERS] = {{0}}, spilled[REGISTERS];
    const Wide awaited_Wide = SPLAT(Wide, awaited);
    const Narrow awaited_Narrow = SPLAT(Narrow, (float)awaited);
    size_t tile = 0;
    for (const TluUop *next = machine->uops;;) {
        const TluUop *uop = next++;
        const TluFeed *feed;
        Bits mismatches = {0};
        switch (uop->code) {
            // clang-format off
        UNARY(TLU_NEG, -a)
        UNARY(TLU_ABS, MAGNITUDE(a))
        UNARY(TLU_SQRT, SQRT(a))
        UNARY(TLU_FLOOR, FLOOR(a))
        UNARY(TLU_CEIL, CEIL(a))
        UNARY(TLU_TRUNC, TRUNC(a))
        UNARY(TLU_RINT, RINT(a))
        UNARY(TLU_UOP_STORE, slots[(size_t)uop->a * REGISTERS + i] = acc[i])
        BINARY(TLU_UOP_LOAD, b)
        BINARY(TLU_ADD, a + b)
        BINARY(TLU_SUB, a - b)
        BINARY(TLU_MUL, a * b)
        BINARY(TLU_DIV, a / b)
        BINARY(TLU_LESS, ONE_WHERE(a < b, a))
        BINARY(TLU_LESS_EQUAL, ONE_WHERE(a <= b, a))
        BINARY(TLU_EQUAL, ONE_WHERE(a == b, a))
        BINARY(TLU_AT_LEAST, NAN_WHERE(~(a >= b), a))
        BINARY(TLU_AT_MOST, NAN_WHERE(~(a <= b), a))
        BINARY(TLU_GUARD, NAN_WHERE(b != b, a))
        ON_SLOT(TLU_MIN, NAN_WHERE(b != b, LESSER(a, b)))
        ON_SLOT(TLU_MAX, NAN_WHERE(b != b, GREATER(a, b)))
        ON_CONSTANT(TLU_MIN, LESSER(a, b)) // a cell with a NaN constant never comes here
        ON_CONSTANT(TLU_MAX, GREATER(a, b))
        ON_SLOT(TLU_SELECT, NAN_WHERE(a != a, BLEND(a != 0, b, SLOT(__typeof__(a), uop->b))))
        CASE(TLU_BELOW, Wide, 0, a, below(a))
        CASE(TLU_ABOVE, Wide, 0, a, -below(-a))
            // clang-format on
        case TLU_UOP_CODE(TLU_INPUT, TLU_WIDE):
            feed = &feeds[uop->a];
            if (feed->values)
                EACH_REGISTER (USED_Wide)
                    acc[i] = ((const Unaligned *)feed->values)[tile * REGISTERS + i];
            else
                EACH_REGISTER (USED_Wide)
                    acc[i] = PROGRESSION(Wide);
            continue;
        case TLU_UOP_CODE(TLU_INPUT, TLU_NARROW):
            feed = &feeds[uop->a];
            if (feed->values)
                EACH_REGISTER (USED_Narrow) {
                    const Unaligned *pair = (const Unaligned *)feed->values + tile * REGISTERS;
                    acc[i] = (Wide)NARROWED(pair[2 * i], pair[2 * i + 1]);
                }
            else
                EACH_REGISTER (USED_Narrow)
                    acc[i] = (Wide)PROGRESSION(Narrow);
            continue;
        case TLU_UOP_CODE(TLU_UOP_ESTIMATE, TLU_NARROW):
            feed = &feeds[uop->a];
            // A search tries the inputs beside ties. And a longer stride could cancel a rounded
            // start.
            if (feed->values || feed->stride != 1 || machine->rescale.safe == 0)
                continue;
            Narrow farthest = {0};
            EACH_REGISTER (USED_Narrow)
                acc[i] = (Wide)estimate_rescale(&machine->rescale, PROGRESSION(Narrow), &farthest);
            if (!ANY_BIT((Bits)(farthest >= machine->rescale.safe)))
                next += uop->b;
            continue;
        case TLU_UOP_CODE(TLU_UOP_CONVERT, TLU_NARROW):
            EACH_REGISTER (USED_Narrow)
                acc[i] = (Wide)NARROWED(acc[2 * i], acc[2 * i + 1]);
            continue;
        case TLU_UOP_CODE(TLU_UOP_CONVERT, TLU_WIDE):
            EACH_REGISTER (USED_Narrow) {
                int from = USED_Narrow - 1 - i;
                acc[2 * from + 1] = WIDENED((Narrow)acc[from], 1);
                acc[2 * from] = WIDENED((Narrow)acc[from], 0);
            }
            continue;
        case TLU_UOP_CODE(TLU_UOP_CALL, TLU_WIDE):
        case TLU_UOP_CODE(TLU_UOP_ROUND, TLU_WIDE):
            EACH_REGISTER (USED_Wide)
                spilled[i] = acc[i];
            call(machine, uop, spilled);
            EACH_REGISTER (USED_Wide)
                acc[i] = spilled[i];
            continue;
        case TLU_UOP_CODE(TLU_UOP_END, TLU_WIDE):
            if (out)
                EACH_REGISTER (USED_Wide)
                    ((Unaligned *)out)[tile * REGISTERS + i] = acc[i];
            else
                FIND_MISMATCHES(Wide);
            break;
        case TLU_UOP_CODE(TLU_UOP_END, TLU_NARROW):
            if (out)
                EACH_REGISTER (USED_Narrow) {
                    Unaligned *pair = (Unaligned *)out + tile * REGISTERS;
                    pair[2 * i] = WIDENED((Narrow)acc[i], 0);
                    pair[2 * i + 1] = WIDENED((Narrow)acc[i], 1);
                }
            else
                FIND_MISMATCHES(Narrow);
            break;
        default: __builtin_unreachable();
        }
        if (ANY_BIT(mismatches) || ++tile == tiles)
            return tile;
        next = machine->uops;
    }
}

#define SMALL G_PASTE(tlu_small_kernel_, ISA)
#ifdef TLU_SMALL_TILE
const TluKernel SMALL = {G_STRINGIFY(ISA), TILE, run, &SMALL};
#else
extern const TluKernel SMALL;
const TluKernel G_PASTE(tlu_kernel_, ISA) = {G_STRINGIFY(ISA), TILE, run, &SMALL};
#endif
