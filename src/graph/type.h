// Element types, numbered as ONNX numbers them.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "src/program/primitive.h"

typedef enum {
    TLU_TYPE_UNKNOWN = 0,
    TLU_FLOAT32 = 1,
    TLU_UINT8 = 2,
    TLU_INT8 = 3,
    TLU_UINT16 = 4,
    TLU_INT16 = 5,
    TLU_INT32 = 6,
    TLU_INT64 = 7,
    TLU_BOOL = 9,
    TLU_FLOAT16 = 10,
    TLU_FLOAT64 = 11,
    TLU_UINT32 = 12,
    TLU_UINT64 = 13,
    TLU_BFLOAT16 = 16,
    TLU_UINT4 = 21,
    TLU_INT4 = 22,
    TLU_UINT2 = 25,
    TLU_INT2 = 26,
    TLU_INTEGER = 255, // only of the net's nodes: an exact integer, as wide as its bounds need
} TluType;

// Integers are computed in float64, which holds each of them up to here.
#define TLU_MAX_INTEGER 9007199254740991.0

// The type that a model gives by its number. It is never TLU_INTEGER, which a model cannot name.
static inline TluType tlu_type_numbered(int64_t number) {
    return (TluType)CLAMP(number, TLU_TYPE_UNKNOWN, TLU_INTEGER - 1);
}

const char *tlu_type_name(TluType type);

// Bits an element; 0 for a type that has no arithmetic here (strings, float8, complex).
int tlu_type_bits(TluType type);

// Bytes an element in memory, where types narrower than a byte take one each.
size_t tlu_type_size(TluType type);

bool tlu_type_is_float(TluType type);
bool tlu_type_is_integer(TluType type); // bool included
bool tlu_type_is_signed(TluType type);

// An integer type's least and greatest values, cut to TLU_MAX_INTEGER.
double tlu_type_min(TluType type);
double tlu_type_max(TluType type);

// Whether a number lies from the one to the other. A NaN does not.
bool tlu_type_spans(TluType type, double number);

// A float type's own precision, or one that holds every value of an integer type.
TluPrecision tlu_type_precision(TluType type);
