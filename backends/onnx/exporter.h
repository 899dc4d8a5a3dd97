// The state of an export to ONNX, shared by its files.
//
// The export prints the net's nodes in order. Its integers become float64 tensors: that type holds
// each of them, and runtimes have nearly every op for it. Every tensor has at run time the shape
// that its node and its batch axes give it, so constants are repeated for each sample where need
// be.
#pragma once

#include "io/onnx/make.h"
#include "src/bounds/bounds.h"
#include "src/forms/loaded.h"

typedef struct {
    TluMaker *maker;
    const TluNet *net;
    const TluPlan *plan;
    TluTableStore *store;
    TluNetBounds bounds;
    int opset;
    const TluNetNode *node;   // that is being printed
    const char **names;       // for each node
    TluSymbols *follows;      // likewise: the batch axes whose sizes its shape follows already
    Onnx__NodeProto **spelt;  // likewise: the model's own node, if it has one
    const char **lone_tables; // for each table that is some site's only one, once written
    GPtrArray *probes;        // the outputs that they add; NULL if there are to be none
    GError **error;           // all that is made after an error is discarded
} TluExporter;

// Each function that takes no node prints `self->node`, and each returns the name of its result.

// shapes.c: broadcasting, and the batch axes.

// Brings `x` to the batch axes that the node's other operands have. An axis of extent 1 broadcasts
// as it is.
const char *tlu_export_align(TluExporter *self, const char *x, const TluShape *shape,
                             TluSymbols follows);

// An operand of the node, or a constant, ready to broadcast against it. An omitted one is "".
const char *tlu_export_operand(TluExporter *self, uint32_t number);
const char *tlu_export_constant(TluExporter *self, const TluTensor *tensor);

// Repeats a result of the shape `from` to that of the node.
const char *tlu_export_expand(TluExporter *self, const char *x, const TluShape *from);

// Repeats `x` for each sample, along those of the node's batch axes that it does not follow yet.
const char *tlu_export_repeat(TluExporter *self, const char *x, TluSymbols follows);

const char *tlu_export_reshape(TluExporter *self);

// arithmetic.c: on float64.

// op(x, field), or just x if the field is `neutral`.
const char *tlu_export_with(TluExporter *self, const char *op, const char *x, const TluField *field,
                            double neutral);
const char *tlu_export_by(TluExporter *self, const char *op, const char *x, double value);

// To the nearest integer, ties to even, for magnitudes below 2^51.
const char *tlu_export_rint(TluExporter *self, const char *x);
const char *tlu_export_floor(TluExporter *self, const char *x); // likewise

// 1 where a < b, else 0.
const char *tlu_export_less(TluExporter *self, const char *a, const char *b);

const char *tlu_export_round(TluExporter *self, const char *x, TluPrecision precision);

// Elementary functions are left to the runtime's float32.
const char *tlu_export_program(TluExporter *self, const TluProgram *program,
                               const char *const *inputs, const char *const *params);

// linear.c
const char *tlu_export_product(TluExporter *self);
const char *tlu_export_pool(TluExporter *self);
const char *tlu_export_reduce(TluExporter *self);

// moves.c
const char *tlu_export_broadcast(TluExporter *self);
const char *tlu_export_transpose(TluExporter *self);
const char *tlu_export_take(TluExporter *self);
const char *tlu_export_gather(TluExporter *self);
const char *tlu_export_concat(TluExporter *self);

// guards.c
const char *tlu_export_assume(TluExporter *self);

// sites.c, rebase.c and forms.c
const char *tlu_export_site(TluExporter *self);
const char *tlu_export_rebase(TluExporter *self, const TluSite *site, const char *x);
const char *tlu_export_forms(TluExporter *self, const TluSite *site, const char *const *inputs);

// The tensor that an operand's node has been given.
static inline const char *tlu_export_name(const TluExporter *self, uint32_t operand) {
    const TluNetNode *node = tlu_net_operand(self->node, operand);
    return node ? self->names[node->id] : "";
}

// Where a failure goes, or NULL if there has been one.
static inline GError **tlu_export_error(const TluExporter *self) {
    return *self->error ? NULL : self->error;
}
