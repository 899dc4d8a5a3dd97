// Reading a node's attributes and constant inputs, for the rows' `infer` functions.
#pragma once

#include "src/ops/op.h"

// A short list of integers, such as a shape, some axes or a Pad's amounts.
typedef struct {
    int count; // -1 if the node gives none
    int64_t at[2 * TLU_MAX_RANK];
} TluList;

bool tlu_list_from_tensor(const TluTensor *tensor, TluList *list, GError **error);

// The list in `attribute` or, as later opsets give it, in input number `input`.
bool tlu_operand_list(TluGraph *graph, const TluNode *node, const char *attribute, uint32_t input,
                      TluList *list, GError **error);
#define TLU_NO_INPUT UINT32_MAX

// Sets `*tensor` to the input's elements, or to NULL if it is omitted. Refuses one that varies.
bool tlu_operand_constant(TluGraph *graph, const TluNode *node, uint32_t input,
                          const TluTensor **tensor, GError **error);

// Whether every input after the first is a constant.
bool tlu_operands_are_fixed(const TluNode *node);

// Fails unless each element is finite and not zero.
bool tlu_check_scale(const TluTensor *scale, const char *name, GError **error);

// Resolves an axis that may count from the end.
bool tlu_axis(int64_t given, int rank, int *axis, GError **error);
bool tlu_axes(const TluList *given, int rank, TluAxes *axes, GError **error);

bool tlu_shape_from_list(const TluList *list, TluShape *shape, GError **error);
bool tlu_rank_check(int64_t rank, GError **error);

// Finds a string attribute's place among the NULL-ended `choices`; the first is the default.
bool tlu_operand_choice(const TluNode *node, const char *attribute, const char *const *choices,
                        int *choice, GError **error);

// Records what was inferred. What it leaves unknown stays as it was.
void tlu_value_describe(TluValue *value, TluType type, const TluShape *shape);
