// The state of an export to Concrete, shared by its files.
//
// Each source of the graph gets a step that computes its x encrypted, and each value one that
// computes its tensor in the clear. All are made in one pass, each with what it needs or why it
// cannot be done. The module then takes only those that its outputs need.
#pragma once

#include "backends/sites/sites.h"
#include "src/lower/constant.h"
#include "src/lower/wiring.h"

typedef enum {
    TLU_STEP_CONSTANT,
    TLU_STEP_ARGUMENT, // an input of the model
    TLU_STEP_CLEAR,
    TLU_STEP_SENT, // an integer that the client encrypts
    TLU_STEP_ENCRYPTED,
} TluStepKind;

typedef struct {
    TluStepKind kind;
    const TluValue *value; // NULL for a constant
    const char *name, *code;
    GPtrArray *needs; // earlier steps
    GError *refusal;
    double noise;   // its variance, in the units of tlu_table_noise
    unsigned parts; // of the module, that need it
} TluScriptStep;

// Python for an encrypted tensor.
typedef struct {
    const char *code;
    double noise;
} TluTerm;

typedef struct {
    TluArena *arena;
    const TluShipment *shipment;
    const TluWiring *wiring;
    GPtrArray *steps;
    TluScriptStep **integers, **tensors; // for each value
    TluScriptStep *step;                 // that is being written
    bool rounds;                         // some site does
    int widest;                          // table so far, in bits
} TluScript;

#define TLU_CODE(self, ...) tlu_arena_printf((self)->arena, __VA_ARGS__)

// script.c

// Starts the step of a value. It joins the script with its code.
TluScriptStep *tlu_script_begin(TluScript *self, TluStepKind kind, const TluValue *value);
void tlu_script_end(TluScript *self, const char *code);

// The step's name. The step in hand now needs it.
const char *tlu_script_use(TluScript *self, TluScriptStep *step);

// Where a failure of the step in hand goes, or NULL if it has one.
GError **tlu_script_error(TluScript *self);
const char *tlu_script_refuse(TluScript *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Each gives Python for a constant, which the step in hand then needs.
const char *tlu_script_constant(TluScript *self, const char *code);
const char *tlu_script_reals(TluScript *self, const TluTensor *tensor);
const char *tlu_script_integers(TluScript *self, const TluTensor *tensor);

const char *tlu_script_tuple(TluScript *self, const int64_t *numbers, int count);
const char *tlu_script_shape(TluScript *self, const TluShape *shape);

// Python for `x`, in the clear or not, through the layout op that makes `moved`.
const char *tlu_script_move(TluScript *self, const TluValue *moved, const char *x,
                            const char *fill);
const char *tlu_script_fill(TluScript *self, const TluField *fill); // of an x; it may be NULL
const char *tlu_script_concat(TluScript *self, const TluNode *node, const char *const *parts);

// clear.c: a value's tensor, from its own x or from its node's operands.

const char *tlu_script_dtype(TluScript *self, TluType type);
const char *tlu_script_held(TluScript *self, const TluValue *value);
const char *tlu_script_node(TluScript *self, const TluValue *value);

// encrypted.c: x for the sources that ops make.

TluTerm tlu_script_integer(TluScript *self, TluValue *value);
TluTerm tlu_script_join(TluScript *self, const TluNode *concat, const TluTerm *parts);
TluTerm tlu_script_source(TluScript *self, const TluValue *value);

// lookups.c: x for an integer that sites make.

TluTerm tlu_script_route(TluScript *self, const TluValue *value);

// Where a source lies, for a width that no site's clamp guards.
TluRange tlu_script_bounds(TluScript *self, const TluValue *value);

// The greatest of a Python list of `count` tensors, which lie within the bounds.
TluTerm tlu_script_greatest(TluScript *self, TluTerm parts, int64_t count, TluRange bounds);

// Refuses the step in hand if Concrete cannot hold that many bits beside that variance.
void tlu_script_check_noise(TluScript *self, const char *tensor, int bits, double noise);
