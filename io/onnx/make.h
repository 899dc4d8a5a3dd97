// Builds ONNX messages, under names that a model does not use yet.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"

// The first version of the format in which initializers need not be inputs, and so the first in
// which an input can have a default.
enum { TLU_FREE_INITIALIZERS = 4 };

typedef struct {
    TluArena *arena;
    GPtrArray *nodes, *initializers;
    GHashTable *names;
    const char *prefix; // of new names
    unsigned made;
} TluMaker;

// `taken` is the graph whose names to avoid.
TluMaker *tlu_maker_new(TluArena *arena, const Onnx__GraphProto *taken);

// `wanted` if it is free, and else that with a number.
const char *tlu_make_name(TluMaker *maker, const char *wanted);

// Appends a standard node with one new output.
Onnx__NodeProto *tlu_make_node(TluMaker *maker, const char *op_type, const char *const *inputs,
                               size_t count);
#define TLU_MAKE_NODE(maker, op_type, ...)                                                         \
    tlu_make_node(maker, op_type, (const char *[]){__VA_ARGS__},                                   \
                  sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
#define TLU_MAKE(maker, op_type, ...)                                                              \
    ((const char *)TLU_MAKE_NODE(maker, op_type, __VA_ARGS__)->output[0])

// Replaces any attribute of the same name. Each returns the node's output.
const char *tlu_make_attribute(TluMaker *maker, Onnx__NodeProto *node,
                               const TluAttribute *attribute);
const char *tlu_make_int(TluMaker *maker, Onnx__NodeProto *node, const char *name, int64_t value);
const char *tlu_make_ints(TluMaker *maker, Onnx__NodeProto *node, const char *name,
                          const int64_t *values, int count);

const char *tlu_make_cast(TluMaker *maker, const char *x, TluType type);

// Each appends an initializer and returns its name. The tensor must last until the model is saved.
const char *tlu_make_tensor(TluMaker *maker, const TluTensor *tensor);
const char *tlu_make_number(TluMaker *maker, TluType type, double value);
const char *tlu_make_list(TluMaker *maker, const int64_t *values, int count);

// Gives the tensor just made, which is `x`, the name `name`, or else appends an Identity.
void tlu_make_alias(TluMaker *maker, const char *x, const char *name);

// A declaration whose `rank` dimensions are unknown as yet. A negative rank gives it no shape.
Onnx__ValueInfoProto *tlu_make_info(TluArena *arena, const char *name, TluType type, int rank);
Onnx__TensorShapeProto__Dimension **tlu_info_dims(const Onnx__ValueInfoProto *info, int *rank);

// The pointers of `list`, as a repeated field holds them.
void *tlu_make_field(TluArena *arena, const GPtrArray *list, size_t *count);

// A new model of the maker's nodes, at that standard opset. `domain` is another that it uses, or
// NULL.
Onnx__ModelProto *tlu_make_model(TluMaker *maker, const char *name, const GPtrArray *inputs,
                                 const GPtrArray *outputs, int opset, const char *domain);

// Gives the model's graph the maker's nodes in place of its own, and the new initializers as well.
void tlu_maker_finish(TluMaker *maker, Onnx__ModelProto *model);
