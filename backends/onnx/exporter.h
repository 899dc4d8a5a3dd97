// The state of an export to ONNX, shared by its files.
//
// Each value of the graph gets a tensor in the new model, and each source also gets its x, as a
// float64 tensor: that holds every integer here, and runtimes have nearly every op for it. All are
// made in one pass, and those that no output needs are then pruned.
#pragma once

#include "io/onnx/make.h"
#include "src/forms/store.h"
#include "src/lower/wiring.h"

typedef struct {
    TluMaker *maker;
    const TluWiring *wiring;
    const TluPlan *plan; // the artifact's
    TluTableStore *store;
    int opset;
    const char **tensors, **integers; // for each value
    const char **lone_tables;         // for each table that is some site's only one, once written
    GPtrArray *probes;                // the outputs that they add; NULL if there are to be none
    const TluShape **least_shapes;    // for each value of unknown rank that has one
    GError *error;                    // the first; all that is made after it is discarded
} TluExporter;

#define TLU_SWITCHES "tluforge/tabled"

// nodes.c: the model's own ops, and arithmetic.

const char *tlu_export_tensor(TluExporter *self, const TluValue *value);

// Appends the node, in standard ops, on its inputs' tensors. Its first output gets `name`.
void tlu_export_node(TluExporter *self, const TluNode *node, const char *name);

// A copy of the node that reads `x` first, and gives all its outputs new names.
Onnx__NodeProto *tlu_export_copy(TluExporter *self, const TluNode *node, const char *x);

// op(x, field), or just x if the field is `neutral`.
const char *tlu_export_with(TluExporter *self, const char *op, const char *x, const TluField *field,
                            double neutral);
const char *tlu_export_by(TluExporter *self, const char *op, const char *x, double number);
const char *tlu_export_clamp(TluExporter *self, const char *x, double lo, double hi);

// Repeats `x` where a constant that is the same everywhere had made the tensor larger.
const char *tlu_export_expand(TluExporter *self, const char *x, const TluShape *from,
                              const TluShape *to);

// The field in the shape that `like` has at run time, which may follow a symbolic dimension.
const char *tlu_export_fill(TluExporter *self, const TluValue *like, const TluField *field);

// To the nearest integer, ties to even, for magnitudes below 2^51.
const char *tlu_export_rint(TluExporter *self, const char *x);
const char *tlu_export_floor(TluExporter *self, const char *x); // likewise
const char *tlu_export_ceil(TluExporter *self, const char *x);

// 1 where a < b, else 0.
const char *tlu_export_less(TluExporter *self, const char *a, const char *b);

// guards.c

// From here on, the value can be had only if it is what the analysis assumed. It may be NULL.
void tlu_export_guard(TluExporter *self, const TluValue *value);

// unranked.c: the shapes of tensors whose rank is unknown.

// Notes the axes that the model's constants give the node's result, which the next gives to `x`.
void tlu_export_note_axes(TluExporter *self, const TluNode *node);
const char *tlu_export_with_axes(TluExporter *self, const TluValue *value, const char *x);

// Drops the leading ones of the constants that the maker's nodes broadcast, from these on.
void tlu_export_trim(TluExporter *self, guint first_node, guint first_constant);

// program.c: the nodes of fixed point.

// The node's program, on what `operand` gives for its inputs. All are float64.
const char *tlu_export_program(TluExporter *self, const TluNode *node,
                               const char *(*operand)(TluExporter *, TluValue *));

// rebase.c

const char *tlu_export_rebase(TluExporter *self, const TluSite *site, const char *x);

// forms.c

const char *tlu_export_forms(TluExporter *self, const TluSite *site, const char *const *inputs);

// linear.c: x for the sources that ops make.

const char *tlu_export_integer(TluExporter *self, TluValue *value);
const char *tlu_export_part(TluExporter *self, TluValue *value); // of a Concat
const char *tlu_export_accumulator(TluExporter *self, const TluNode *node);

// `x` through the layout op that makes `moved`. No element is larger than `reach`.
const char *tlu_export_move(TluExporter *self, const TluValue *moved, const char *x,
                            const TluField *fill, double reach);
const char *tlu_export_concat(TluExporter *self, const TluNode *node, const char *const *parts);

// lookup.c: x for an integer that sites make.

const char *tlu_export_route(TluExporter *self, const TluValue *value);
