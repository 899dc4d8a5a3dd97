// A .tflite file as plain structs, which point into it. FlatBuffers has no library for C that
// systems package, so flat.cpp is the one file of C++, and needs none of that language's runtime.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Some elements in the file. They are aligned to 4 bytes at most.
typedef struct {
    const void *data;
    size_t count;
} TluFlatList;

typedef struct {
    TluFlatList bytes;
    uint32_t version;
    size_t subgraphs, signatures;
} TluFlatFile;

typedef struct {
    size_t tensors, operators;
    TluFlatList inputs, outputs; // int32
} TluFlatGraph;

typedef struct {
    TluFlatList name, shape, signature, bytes; // of char, int32, int32 and uint8
    TluFlatList scales, zeros;                 // of float and int64
    int32_t axis;                              // along which the scales lie
    int type;
    bool is_variable;
    const char *oddity; // what keeps it from being read, as a phrase; or NULL
} TluFlatTensor;

// A field of an op's options. `kind` is 'i' or 'f' for a number, 'I' for a list of int32, and 's'.
typedef struct {
    const char *name;
    char kind;
    double number;
    TluFlatList list;
} TluFlatOption;

enum { TLU_FLAT_MAX_OPTIONS = 16 };

typedef struct {
    const char *name;                           // NULL if the op is custom or unknown
    int32_t code;                               // of a builtin op
    TluFlatList custom;                         // the name of a custom op
    TluFlatList inputs, outputs, intermediates; // int32
    // The first is named after their table. A field that the schema lacks is an `unknown_option`.
    TluFlatOption options[TLU_FLAT_MAX_OPTIONS];
    size_t option_count;
} TluFlatOperator;

bool tlu_flat_is_tflite(TluFlatList bytes);

// Verifies that every offset stays inside the file. The rest may be called only after it succeeds,
// and with numbers below the counts that were given.
bool tlu_flat_open(TluFlatList bytes, TluFlatFile *file);

TluFlatGraph tlu_flat_graph(const TluFlatFile *file, size_t graph);

// These return false if the entry refers to something that the file lacks.
bool tlu_flat_tensor(const TluFlatFile *file, size_t graph, size_t number, TluFlatTensor *tensor);
bool tlu_flat_operator(const TluFlatFile *file, size_t graph, size_t number, TluFlatOperator *op);

#ifdef __cplusplus
}
#endif
