// Helpers that read a node's attributes and constant inputs, for the `infer` functions of ops.
#pragma once

#include "src/ops/op.h"

// A short list of integers, such as a shape, some axes or a Pad's amounts.
typedef struct {
    int count; // -1 if the node gives none
    int64_t at[2 * TLU_MAX_RANK];
} TluList;

// Reads the list from `attribute`, or else from input number `input`, where later opsets put it.
// With TLU_NO_INPUT, the graph may be NULL.
bool tlu_operand_list(TluGraph *graph, const TluNode *node, const char *attribute, uint32_t input,
                      TluList *list, GError **error);
#define TLU_NO_INPUT UINT32_MAX

// Distinct axes, each counted from the front. If the node gives none, entry i is axis i.
typedef struct {
    int count; // -1 if the node gives none
    int at[TLU_MAX_RANK];
    TluAxes given;
} TluAxisList;

// Reads a list in the same way, as axes of a tensor that has this rank.
bool tlu_operand_axes(TluGraph *graph, const TluNode *node, const char *attribute, uint32_t input,
                      int rank, TluAxisList *axes, GError **error);

// Reads a constant input whose elements are the extents of a shape.
bool tlu_operand_extents(TluGraph *graph, const TluNode *node, uint32_t input, TluShape *shape,
                         GError **error);

// Sets `*tensor` to the input's elements, or to NULL if it is omitted. Fails if it is not constant.
bool tlu_operand_constant(TluGraph *graph, const TluNode *node, uint32_t input,
                          const TluTensor **tensor, GError **error);

// The shape of an input, which is unknown if the input is omitted.
const TluShape *tlu_operand_shape(const TluNode *node, uint32_t input);

// The value that all elements of a folded constant share. NaN if they differ or it is not one.
double tlu_constant_number(const TluValue *value);

// Whether every input after the first is a constant.
bool tlu_operands_are_fixed(const TluNode *node);

// Fails unless each element is finite and not zero.
bool tlu_check_scale(const TluTensor *scale, const char *name, GError **error);

// Resolves an axis that may count from the end.
bool tlu_axis(int64_t given, int rank, int *axis, GError **error);

bool tlu_rank_check(int64_t rank, GError **error);

// Finds the index of a string attribute among `choices`, which have spaces between them. The
// default is the first.
bool tlu_operand_choice(const TluNode *node, const char *attribute, const char *choices,
                        int *choice, GError **error);

// Records an inferred type and shape. Any part of them that is unknown keeps its earlier value.
void tlu_value_describe(TluValue *value, TluType type, const TluShape *shape);

// For rows: `infer` for an op whose inputs broadcast, given its output type.
bool tlu_infer_broadcast(TluNode *node, TluType type, GError **error);
