// A label says what a tensor of fixed point is in a float model's terms, so that an export can
// write it as one. No pass needs it to bound or to compute the tensor.
#pragma once

#include <stdint.h>

typedef struct {
    // The ONNX op that makes it, or one of the words below.
    const char *op;
    const char *repair; // what it changes in the model, as a sentence; or NULL
    int32_t scale;      // its real value is the integer divided by 2^scale
    float exponent;     // of a Pow
} TluLabel;

#define TLU_LABEL_INPUT "input"    // an input of the model, rounded
#define TLU_LABEL_RAISE "raise"    // the same real value at a higher scale
#define TLU_LABEL_SHIFT "shift"    // the same integer at a higher scale
#define TLU_LABEL_REBASE "rebase"  // the same real value, rounded to a lower scale
#define TLU_LABEL_TRUNCATE "trunc" // rounded toward zero, to scale 0

// The one repair that both the lowering and an export can make.
#define TLU_TRIMMED                                                                                \
    "the input of its lookup is clamped where the table is flat, which changes no output"
