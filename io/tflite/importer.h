// The state of the translation of one subgraph of a .tflite file, shared by the files that do it.
#pragma once

#include "io/onnx/make.h"
#include "io/tflite/flat.h"

typedef struct {
    TluFlatTensor flat;
    TluType type; // unknown for a resource, and for any type that ONNX lacks
    TluShape shape;
    const char *name;
    const char
        *current;     // what an op that reads it takes; an op that writes to a variable changes it
    bool is_declared; // as an input, an initializer or the output of a node
    struct TluResource *resource; // that it is a handle to
} TluImportedTensor;

typedef struct {
    TluArena *arena;
    const TluFlatFile *file;
    TluMaker *maker;
    TluImportedTensor *tensors;
    size_t tensor_count;
    GPtrArray *inputs, *outputs, *inner, *metadata; // of the model that is made
    GHashTable *resources;                          // by name
    const char *batch; // the name of the first input's first axis, if that may change
    bool is_static;    // state ties every shape to the one in the file
    uint64_t budget;   // of elements that it may still copy
} TluImporter;

#define TLU_DAMAGED_TFLITE "it is a TFLite model, but it is cut short or damaged"

// A FlatBuffer can refer to one list many times, and so a small file can stand for a huge model.
bool tlu_import_spend(TluImporter *self, size_t elements, GError **error);

// Reads and names the tensors of that subgraph.
bool tlu_import_tensors(TluImporter *self, size_t graph, GError **error);

// The tensor whose number is at that place in the list. It is NULL for -1, and fails for others.
bool tlu_import_find(const TluImporter *self, TluFlatList numbers, size_t place,
                     TluImportedTensor **tensor, GError **error);

// The same where the tensor cannot be omitted.
TluImportedTensor *tlu_import_need(const TluImporter *self, TluFlatList numbers, size_t place,
                                   GError **error);

// The tensor's type and shape, under that name.
Onnx__ValueInfoProto *tlu_import_info(const TluImporter *self, const TluImportedTensor *tensor,
                                      const char *name);

// Adds an input that is state, and has that value before the first call.
void tlu_import_state(TluImporter *self, const TluImportedTensor *like, const char *name,
                      int64_t initial);

// Readies a tensor to be read by a node: a constant becomes an initializer, and a variable state.
bool tlu_import_operand(TluImporter *self, TluImportedTensor *tensor, GError **error);

// Gives the node the scales and zero points of the op's tensors, as attributes.
bool tlu_import_quantization(TluImporter *self, const TluFlatOperator *op, Onnx__NodeProto *node,
                             GError **error);
