// A normalizer divides each row of a tensor by something that the whole row gives: Softmax,
// LogSoftmax, LayerNorm and RMSNorm. A model has one as a single op, or spelt out as several.
#pragma once

#include "src/ops/op.h"

typedef enum { TLU_SOFTMAX, TLU_LOG_SOFTMAX, TLU_LAYER_NORM, TLU_RMS_NORM } TluNormalizerKind;

enum { TLU_MAX_PARTS = 32 };

typedef struct {
    TluNormalizerKind kind;
    TluValue *x;
    TluAxes axes;  // that make up a row
    double length; // of a row
    double epsilon;
    const TluTensor *gain, *bias; // NULL if absent; they broadcast against x
    // The nodes that spell it out, before the last one. Each comes after its operands.
    const TluNode *parts[TLU_MAX_PARTS];
    int part_count;
} TluNormalizer;

// Whether the node is a normalizer, or the last node of one that is spelt out. If it is an op of
// that name that cannot be taken for one, `error` says why.
bool tlu_normalizer_of(TluGraph *graph, const TluNode *node, TluNormalizer *normalizer,
                       GError **error);

static inline bool tlu_normalizer_is_norm(const TluNormalizer *normalizer) {
    return normalizer->kind >= TLU_LAYER_NORM;
}
