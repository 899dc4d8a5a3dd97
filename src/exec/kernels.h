// The ops whose evaluation is too long to stand in their rows in src/net/.
#pragma once

#include "src/forms/store.h"
#include "src/net/op.h"

// What a kernel may use to prepare a node.
typedef struct {
    TluArena *arena; // owns all that is prepared
    const TluPlan *plan;
    TluTableStore *store;
    const TluNetNode *node;
    bool is_untabled; // a site is to compute its own function
    TluRange range;   // a site sets it to hold all that its tables can return
} TluPreparing;

typedef struct {
    // Does once what no input changes. Returns NULL on failure. The member itself may be NULL.
    const void *(*prepare)(TluPreparing *at, GError **error);
    // As a row's. Several threads may call it at once with the same `prepared`.
    bool (*evaluate)(const void *prepared, TluEvaluating *at, GError **error);
} TluOpKernel;

// The result of the first two is stored as int32 or int64. The operand of the last is that of the
// Softmax or the ArgMax, even if the node is only one of its results.
extern const TluOpKernel TLU_CONVOLUTION_KERNEL, TLU_MATMUL_KERNEL, TLU_POOL_KERNEL,
    TLU_SITE_KERNEL, TLU_OPAQUE_KERNEL;
