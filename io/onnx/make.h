// Builds ONNX messages, under names that a model does not use yet.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"

// From this IR version on, an initializer need not also be listed as an input. One that is listed
// is then that input's default value.
enum { TLU_FREE_INITIALIZERS = 4 };

typedef struct {
    TluArena *arena;
    GPtrArray *nodes, *initializers;
    GHashTable *names;
    const char *prefix; // of new names
    unsigned made;      // the last number that was added to a name to make it unique
} TluMaker;

// The maker avoids every name in `taken` and its subgraphs. It belongs to `arena`.
TluMaker *tlu_maker_new(TluArena *arena, const Onnx__GraphProto *taken);

// Returns `wanted` if that name is free, and otherwise adds a number to it.
const char *tlu_make_name(TluMaker *maker, const char *wanted);

// Appends a standard node with one new output.
Onnx__NodeProto *tlu_make_node(TluMaker *maker, const char *op_type, const char *const *inputs,
                               size_t count);
#define TLU_MAKE_NODE(maker, op_type, ...)                                                         \
    tlu_make_node(maker, op_type, (const char *[]){__VA_ARGS__},                                   \
                  sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
#define TLU_MAKE(maker, op_type, ...)                                                              \
    ((const char *)TLU_MAKE_NODE(maker, op_type, __VA_ARGS__)->output[0])

// Each of these sets an attribute, replacing any of the same name, and returns the node's output.
const char *tlu_make_attribute(TluMaker *maker, Onnx__NodeProto *node,
                               const TluAttribute *attribute);
const char *tlu_make_int(TluMaker *maker, Onnx__NodeProto *node, const char *name, int64_t value);
const char *tlu_make_ints(TluMaker *maker, Onnx__NodeProto *node, const char *name,
                          const int64_t *values, int count);

const char *tlu_make_cast(TluMaker *maker, const char *x, TluType type);

// Appends an initializer whose elements are as a file stores them. They are not copied.
void tlu_make_initializer(TluMaker *maker, const char *name, TluType type, const TluShape *shape,
                          ProtobufCBinaryData bytes);

// Each appends an initializer and returns its name. The tensor must last until the model is saved.
const char *tlu_make_tensor(TluMaker *maker, const TluTensor *tensor);
const char *tlu_make_number(TluMaker *maker, TluType type, double value);
const char *tlu_make_list(TluMaker *maker, const int64_t *values, int count);

// Makes `x` available as `name`. If the last node made `x`, its output is renamed, and otherwise an
// Identity is appended.
void tlu_make_alias(TluMaker *maker, const char *x, const char *name);

// Declares a tensor with `rank` dimensions of unknown size. A negative rank gives it no shape.
Onnx__ValueInfoProto *tlu_make_info(TluArena *arena, const char *name, TluType type, int rank);

// The dimensions that `info` declares. It sets `rank` to their number, or to TLU_UNKNOWN.
Onnx__TensorShapeProto__Dimension **tlu_info_dims(const Onnx__ValueInfoProto *info, int *rank);

// Copies the pointers in `list` to an array for a repeated field, and sets the field's `count`.
void *tlu_make_field(TluArena *arena, const GPtrArray *list, size_t *count);

// Makes a model from the maker's nodes, with that version of ONNX's own ops. `domain` names one
// more set of ops for it to import, or is NULL.
Onnx__ModelProto *tlu_make_model(TluMaker *maker, const char *name, const GPtrArray *inputs,
                                 const GPtrArray *outputs, int opset, const char *domain);

// Replaces the nodes of the model's graph with the maker's, and adds the maker's initializers.
void tlu_maker_finish(TluMaker *maker, Onnx__ModelProto *model);
