// tluforge-check confirms the pass that an artifact records. It follows docs/specification.md, and
// shares no code with tluforge. docs/soundness.md has the whole argument.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof *(array)))
#define LIMIT 0x1p53 // A double holds every integer of a smaller magnitude.

// main.c: the first thing that cannot be confirmed ends the program, so nothing returns an error.
enum { CONFIRMED, REFUSED, UNUSABLE };
extern char location[1024];
#define locate(kind, number, name) sprintf(location, kind " %ld '%.900s': ", number, name)
#define say(to, start, ...)                                                                        \
    (fprintf(to, start, location), fprintf(to, __VA_ARGS__), fputc('\n', to))
#define trust(...) say(stdout, "Trusted: %s", __VA_ARGS__)
#define stop(status, start, ...) (fflush(stdout), say(stderr, start, __VA_ARGS__), _Exit(status))
#define expect(is_so, ...) ((is_so) ? (void)0 : stop(UNUSABLE, "tluforge-check: %s", __VA_ARGS__))
#define require(is_so, ...) ((is_so) ? (void)0 : stop(REFUSED, "REFUSED: %s", __VA_ARGS__))
#define sane(is_so) require(is_so, "it is malformed, since this is false: %s", #is_so)
#define within(first, n, list) sane((first) >= 0 && (n) >= 0 && (first) <= file.list.count - (n))
void *allocate(int64_t count, size_t size);

// artifact.c: the columns that the verdict rests on, under the names that they have in the file.
#define RECORD(Type, ...)                                                                          \
    typedef struct {                                                                               \
        int64_t __VA_ARGS__;                                                                       \
    } Type;                                                                                        \
    static const char Type##_columns[] = #__VA_ARGS__
RECORD(Site, kind, inputs, cells, cell_rank, cell_shape[10], params, instructions, inner, drift,
       first_input, first_cell, first_param, first_rebase, first_instruction);
RECORD(IndexRule, rounding, lsbs_removed, index_bits, index_signed, clamped);
RECORD(Cell, table, lsbs_removed[2], window[4], lo[2], hi[2], output_lo, output_hi);
RECORD(Rebase, multiplier, shift, scheme, zero, lo, hi);
RECORD(Table, row, form, words, exact);
RECORD(Result, points, max_error, overflows, undefined, escapes, max_distance);
RECORD(Option, keep_bits, rounding, max_index_bits, overflow_protection, clamp, entries, max_error);
RECORD(Rule, exact, tolerance, rebase, limit_bits, fixed_point, allow_undefined, fail_on_skipped);
RECORD(NodeRow, op, variant, has_label, type, element_type, rank, operands, attributes, batch_axes,
       instructions, weights);
typedef struct {
    int64_t op, precision, operands[3];
    double value;
} Instruction;
#define LIST(Type)                                                                                 \
    struct {                                                                                       \
        Type *at;                                                                                  \
        int64_t count;                                                                             \
    }
typedef LIST(int64_t) Words;
typedef LIST(char *) Texts;
extern struct Artifact {
    LIST(Site) sites;
    LIST(IndexRule) inputs;
    LIST(Cell) cells;
    LIST(Rebase) rebases;
    LIST(Table) table_index;
    LIST(Result) results;
    LIST(Option) options, site_settings;
    LIST(Rule) settings;
    LIST(NodeRow) net_nodes;
    LIST(Instruction) code, net_code;
    LIST(double) params;
    LIST(char) weights, net_texts;
    Words forms, net_words, weight_index;
    Texts names, patterns, datasets, premises, skipped;
} file;
void read_artifact(const char *path);
const int64_t *take(Words *words, int64_t count);
int64_t *read_entries(int64_t table, int64_t count);

// program.c: what a program computes.
enum { INPUT, PARAM, LITERAL, COPY, NEG, ABS, SQRT, FLOOR, CEIL, TRUNC, RINT, ADD, SUB, MUL, DIV };
enum { MIN = 15, MAX, LESS, LESS_EQUAL, EQUAL, AT_LEAST, AT_MOST, GUARD, SELECT, FMOD, SCALE };
enum { BIT_AND = 26, BIT_OR, BIT_XOR, EXP, SIN = 34, COS, TAN, COSH = 41, POW = 46 };
typedef struct {
    const Instruction *code;
    int64_t count;
    const double *params;
} Program;
typedef struct {
    double lo, hi; // Every value lies between these, and a zero may have either sign,
    bool nan;      // unless this allows it to be NaN.
} Range;
static const Range ZERO = {0, 0, false}, NOTHING = {INFINITY, -INFINITY, false};
static const Range EXACT = {1 - LIMIT, LIMIT - 1, false};
static const Range UNBOUNDED = {-INFINITY, INFINITY, false}, ANYTHING = {-INFINITY, INFINITY, true};
int arity(int op);
void validate(Program program, int64_t inputs, int64_t params);
Range evaluate(Program program, const Range *inputs, bool at_point);
Range range_of(int op, Range a, Range b, Range c), exactly(int op, Range a, Range b);
Range span(double a, double b), point(double x), hull(Range a, Range b);
bool contains(Range outer, Range inner), is_exact(Range x);

// bounds.c: a range for each element of a tensor, stored once along each axis where all are equal.
// Shapes are padded on the left, as for broadcasting. The first axis is spare.
enum { AXES = 11, ROW = AXES - 2, COLUMN = AXES - 1 };
typedef struct {
    int64_t extent[AXES]; // -1 if it is unknown
    bool varies[AXES];
    Range *ranges;
    const char *bytes; // A constant is read in place instead,
    int64_t type;      // as elements of this type.
} Bounds;
typedef struct {
    int64_t at[AXES];
    bool is_past;
} Index;
#define EACH(i, bounds) for (Index i = {0}; !(i).is_past; step(&(i), &(bounds)))
void step(Index *index, const Bounds *x), keep_only(const Bounds *x);
int64_t place(const Bounds *x, const Index *index);
Range element(const Bounds *x, const Index *index), range_of_type(int64_t type);
Bounds shaped(const int64_t *extents, int64_t rank, bool varies), filled(Bounds x, Range range);
Bounds constant(Bounds shape, int64_t type, const char *bytes, int64_t size);
Bounds broadcast(Bounds a, Bounds b), combined(int op, Bounds a, Bounds b);
Bounds folded(Bounds x, const Bounds *factor, const int *to), merged(Bounds x, unsigned axes);
Bounds reduced(Bounds x, const Bounds *factor, unsigned axes, bool closes);
Bounds reshaped(Bounds x, Bounds shape), compressed(Bounds x);

// net.c and ops.c: the bounds of each node, from those of its operands.
enum { INPUT_NODE, CONSTANT, ENTER, LEAVE, ASSUME, OPAQUE, CONVOLUTION, MATMUL, POOL, REDUCE };
enum { PLUS = 10, COMPUTE, CHOICE, SITE, BROADCAST, RESHAPE, TRANSPOSE, TAKE, GATHER, CONCAT };
typedef struct Node {
    NodeRow row;
    const int64_t *operands, *attributes;
    Bounds shape, bounds;
    bool is_one_hot, is_opaque, is_stated;
} Node;
const Node *operand(const Node *node, int64_t k);
Bounds bound_sum_or_move(const Node *node);
void check_net(void);

// stored.c: what a cell's table, form or rebase gives.
enum { LOOKUP_SITE, REBASE_SITE, FORM_SITE };
enum { TABLE, AFFINE, THRESHOLDS, SUM, PRODUCT };
enum { AWAY = 1, UP, DOWN, DOUBLE, TFLITE };
typedef struct {
    int64_t first, last, multiplier, shift, zero, lo, hi; // It is a line if it has no values.
    __int128 offset[2];                                   // below 0, and from 0 on
    int64_t count, *thresholds, *values;
    bool is_monotone;
} Form;
typedef struct {
    int64_t kind, exponents[2], sizes[2], *entries, may_round_up[2];
    Form forms[3]; // one for each input, which for a table gives its index, and a join's outer one
} Stored;
Stored load_stored(const Site *site, const Cell *cell, const Rebase *rebase);
Range form_over(const Form *form, Range x), stored_over(const Stored *stored, const Range *box);
double cut_at_step(const Form *form, Range x);

// compare.c: whether a function and what is stored for it agree on a box of inputs.
typedef struct {
    Program function;
    const Stored *stored;
    Range output;        // Both must stay in this,
    double max_error;    // and this close together,
    bool error_is_known; // which may have been shown already.
    Range witness[2];    // an input at which they do not
} Claim;
bool holds(Claim *claim, const Range *box), error_holds(Claim *claim, const Range *box);

// site.c: every site, and its share of the verdict. It returns the greatest error.
double check_sites(void);
