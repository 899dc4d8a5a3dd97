// The state of an export to Concrete, shared by its files.
//
// The export prints the net's nodes in order, each as a statement of Python. Integers are computed
// encrypted. The float edges are the client's, which computes them in NumPy.
#pragma once

#include "backends/export.h"
#include "backends/text.h"
#include "src/bounds/bounds.h"

// The parts of the module that vary. The first three are the statements of its functions.
typedef enum {
    TLU_PART_QUANTIZE,
    TLU_PART_NETWORK,
    TLU_PART_DEQUANTIZE,
    TLU_PART_CONSTANTS,
    TLU_PART_ARGUMENTS, // the model's inputs
    TLU_PART_RESULTS,   // its outputs
    TLU_PART_INPUTS,    // the integers that go into `network`
    TLU_PART_OUTPUTS,   // those that come out of it
    TLU_PART_BOUNDS,    // statements that mark the outputs with their verified bounds
    TLU_PART_SAMPLE,    // statements that give Concrete each input's shape
    TLU_PARTS,
} TluScriptPart;

// Python for a tensor.
typedef struct {
    const char *code;
    // Its variance, in the units of tlu_table_noise. An integer constant has instead its largest
    // square, which is what a product with it multiplies a variance by.
    double noise;
    bool is_integer_constant;
} TluTerm;

typedef struct {
    TluArena *arena;
    const TluExportRequest *request;
    TluNetBounds bounds;
    const TluNetNode *node; // that is being printed
    unsigned parts;         // a bit for each function that computes it
    TluTerm *terms;         // for each node so far
    GString *texts[TLU_PARTS];
    unsigned names; // how many constants and intermediate values there are
    bool rounds;    // some site does
    int widest;     // the bits of the widest table so far
    GError *error;  // all that is printed after an error is discarded
} TluScript;

#define TLU_CODE(self, ...) tlu_arena_printf((self)->arena, __VA_ARGS__)

// Where a failure goes, or NULL if there has been one.
static inline GError **tlu_script_error(TluScript *self) {
    return self->error ? NULL : &self->error;
}

// Says why Concrete cannot compute the node, and gives an empty term.
#define TLU_REFUSE(self, ...)                                                                      \
    (tlu_error_set(tlu_script_error(self), TLU_BAD_INPUT, __VA_ARGS__), (TluTerm){.code = ""})

// script.c: statements, constants and operands.

// Each names the code's value, in the node's functions or at the top of the module. Where `name` is
// NULL, one is made up.
const char *tlu_script_assign(TluScript *self, const char *name, const char *code);
const char *tlu_script_constant(TluScript *self, const char *code);

const char *tlu_script_tuple(TluScript *self, const int64_t *numbers, int count);
const char *tlu_script_shape(TluScript *self, const TluShape *shape);
const char *tlu_script_axes(TluScript *self, TluAxes axes);
const char *tlu_script_reals(TluScript *self, const TluTensor *tensor);
TluTerm tlu_script_integers(TluScript *self, const TluTensor *tensor);

// Repeats `x` to that shape. An integer constant also becomes encrypted.
TluTerm tlu_script_spread(TluScript *self, TluTerm x, const TluShape *shape);

// The term of any earlier node, and an operand as a tensor that Concrete can move or look up.
TluTerm tlu_script_term(TluScript *self, const TluNetNode *node);
TluTerm tlu_script_tensor(TluScript *self, uint32_t operand);

// Each function of the form below prints `self->node`.
typedef TluTerm TluScriptPrinter(TluScript *self);

// These print an instruction of its program, given the terms of the earlier ones.
TluTerm tlu_script_on_floats(TluScript *self, const TluInstruction *it, const TluTerm *terms);
TluTerm tlu_script_on_integers(TluScript *self, const TluInstruction *it, const TluTerm *terms);

// clear.c: the float edges.
TluScriptPrinter tlu_script_input, tlu_script_checked, tlu_script_leave, tlu_script_head;
const char *tlu_script_dtype(TluScript *self, TluType type);

// linear.c: sums and products.
TluScriptPrinter tlu_script_add, tlu_script_product, tlu_script_pool;

// lookups.c: all that takes a table.
TluScriptPrinter tlu_script_site;

// The greatest of a Python list of `count` tensors, which lie within the bounds.
TluTerm tlu_script_greatest(TluScript *self, TluTerm parts, double count, TluRange bounds);

// The product, element by element, of two encrypted tensors that lie in those ranges.
TluTerm tlu_script_multiply(TluScript *self, TluTerm a, TluTerm b, TluRange left, TluRange right);

// Refuses the node if Concrete cannot hold that many bits beside that variance.
void tlu_script_check_noise(TluScript *self, const char *tensor, int bits, double noise);

static inline TluRange tlu_script_range(const TluScript *self, const TluNetNode *node) {
    return tlu_bounds_hull(tlu_net_bounds_of(&self->bounds, node, TLU_ALL_AXES));
}
