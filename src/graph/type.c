#include "src/graph/type.h"

#include <glib.h>
#include <math.h>

typedef enum { OTHER, FLOAT, SIGNED, UNSIGNED } Family;

typedef struct {
    const char *name;
    int bits;
    Family family;
} TypeInfo;

static const TypeInfo TYPES[] = {
    {"an unknown type", 0, OTHER}, {"float32", 32, FLOAT},   {"uint8", 8, UNSIGNED},
    {"int8", 8, SIGNED},           {"uint16", 16, UNSIGNED}, {"int16", 16, SIGNED},
    {"int32", 32, SIGNED},         {"int64", 64, SIGNED},    {"string", 0, OTHER},
    {"bool", 1, UNSIGNED},         {"float16", 16, FLOAT},   {"float64", 64, FLOAT},
    {"uint32", 32, UNSIGNED},      {"uint64", 64, UNSIGNED}, {"complex64", 0, OTHER},
    {"complex128", 0, OTHER},      {"bfloat16", 16, FLOAT},  {"float8e4m3fn", 0, OTHER},
    {"float8e4m3fnuz", 0, OTHER},  {"float8e5m2", 0, OTHER}, {"float8e5m2fnuz", 0, OTHER},
    {"uint4", 4, UNSIGNED},        {"int4", 4, SIGNED},      {"float4e2m1", 0, OTHER},
    {"float8e8m0", 0, OTHER},      {"uint2", 2, UNSIGNED},   {"int2", 2, SIGNED},
    {"float6e2m3", 0, OTHER},      {"float6e3m2", 0, OTHER},
};

static const TypeInfo *info(TluType type) {
    return &TYPES[(size_t)type < G_N_ELEMENTS(TYPES) ? type : TLU_TYPE_UNKNOWN];
}

const char *tlu_type_name(TluType type) {
    return type == TLU_INTEGER ? "int" : info(type)->name;
}

int tlu_type_bits(TluType type) {
    return info(type)->bits;
}

size_t tlu_type_size(TluType type) {
    return (size_t)(info(type)->bits + 7) / 8;
}

bool tlu_type_is_float(TluType type) {
    return info(type)->family == FLOAT;
}

bool tlu_type_is_integer(TluType type) {
    return info(type)->family == SIGNED || info(type)->family == UNSIGNED;
}

bool tlu_type_is_signed(TluType type) {
    return info(type)->family == SIGNED;
}

double tlu_type_min(TluType type) {
    return tlu_type_is_signed(type) ? fmax(-ldexp(1, info(type)->bits - 1), -TLU_MAX_INTEGER) : 0;
}

double tlu_type_max(TluType type) {
    return fmin(ldexp(1, info(type)->bits - tlu_type_is_signed(type)) - 1, TLU_MAX_INTEGER);
}

bool tlu_type_spans(TluType type, double number) {
    return number >= tlu_type_min(type) && number <= tlu_type_max(type);
}

TluPrecision tlu_type_precision(TluType type) {
    switch (type) {
    case TLU_FLOAT32: return TLU_F32;
    case TLU_FLOAT16: return TLU_F16;
    case TLU_BFLOAT16: return TLU_BF16;
    default: return tlu_type_is_integer(type) && info(type)->bits <= 16 ? TLU_F32 : TLU_F64;
    }
}
