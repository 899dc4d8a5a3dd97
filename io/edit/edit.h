// Edits to an ONNX model. Each takes time in proportion to the size of the graph.
#pragma once

#include "io/onnx/file.h"
#include "src/tables/plan.h"

typedef enum {
    TLU_EDIT_SIMPLIFY,
    TLU_EDIT_KEEP_OUTPUTS,
    TLU_EDIT_REMOVE_OP,
    TLU_EDIT_CUT_AT,
    TLU_EDIT_CUT_AFTER,
    TLU_EDIT_GATHER_TO_MATMUL,
    TLU_EDIT_MEND_BREVITAS,

} TluEditKind;

typedef struct {
    TluEditKind kind;
    const char *argument;
} TluEdit;

typedef struct {
    TluOnnx *onnx;
    TluArena *arena;         // that of `onnx`
    Onnx__GraphProto *graph; // its main graph
    bool allows_no_match;
    GHashTable *stale;   // the names of outputs whose types and shapes are to be inferred again
    GPtrArray *warnings; // sentences
    Onnx__ModelProto *preprocessor; // the model that makes one-hot inputs, if any were asked for
} TluEditor;

// Applies the TluEdits in order, and then declares the outputs that they made or changed. The
// editor that it returns belongs to the arena of `onnx`.
TluEditor *tlu_edit(TluOnnx *onnx, const GArray *edits, bool allows_no_match, GError **error);

// The rest is for the files that make one edit each.

#define tlu_edit_warn(editor, ...)                                                                 \
    g_ptr_array_add((editor)->warnings, (char *)tlu_arena_printf((editor)->arena, __VA_ARGS__))

bool tlu_edit_bypass(TluEditor *editor, const char *op_type, bool only_standard, GError **error);
bool tlu_edit_gathers(TluEditor *editor, GError **error);
bool tlu_edit_mend_brevitas(TluEditor *editor, GError **error);
bool tlu_edit_declare(TluEditor *editor, GError **error);

// An edit proves nothing, so it may guess the size of a dimension, and trust a declared shape.
static inline TluSettings tlu_edit_settings(void) {
    TluSettings settings = TLU_DEFAULT_SETTINGS;
    settings.guesses_dimensions = true;
    return settings;
}

// The names of the tensors that depend on no input. The graph must be sorted.
GHashTable *tlu_edit_constants(TluArena *arena, const Onnx__GraphProto *graph);

// Appends the address of each name that the node reads, including those in its subgraphs.
void tlu_edit_list_uses(const Onnx__NodeProto *node, GPtrArray *uses);

// The node's first input that is not a constant, or else its first input. NULL if it has none.
char *tlu_edit_first_variable(const Onnx__NodeProto *node, GHashTable *constants);
