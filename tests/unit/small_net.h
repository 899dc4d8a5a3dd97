// Builds small nets by hand.
#pragma once

#include "src/graph/layout.h"
#include "src/net/op.h"

typedef struct {
    TluPlan *plan; // owns the rest
    TluArena *arena;
    TluNet *net;
} SmallNet;

SmallNet small_net(void);
void small_net_clear(SmallNet *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SmallNet, small_net_clear)

#define SHAPE(...) ((TluShape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

// A node of integers. The rest of the arguments are members of a TluNetNode.
#define NODE(self, op, ...)                                                                        \
    tlu_net_add((self).net, (TluNetNode){op, .type = TLU_INTEGER, __VA_ARGS__})

TluNetNode *small_constant(SmallNet self, TluShape shape, const double *values);
TluNetNode *small_number(SmallNet self, double value);

// A new int8 input as integers, between two constants.
TluNetNode *small_input(SmallNet self, TluShape shape, TluNetNode *lo, TluNetNode *hi);

// Makes `x` the output "y", in float32.
void small_output(SmallNet self, TluNetNode *x);

// The field's value at an element of a tensor of that shape.
double field_at(SmallNet self, const TluField *field, const TluShape *shape, int64_t element);
