// Compresses tables into exactly the bytes that HDF5's shuffle and deflate filters read. Workers
// can then do the compression, and the artifact's writer only copies.
#pragma once

#include "src/tables/table.h"

enum { TLU_DEFLATE_LEVEL = 1 };

typedef struct {
    TluType type;
    uint32_t entries;
    bool is_compressed;
    size_t size;
    const void *bytes;
} TluPacked;

// What a packer returns is valid until its next call.
typedef struct TluPacker TluPacker;

TluPacker *tlu_packer_new(void);
void tlu_packer_free(TluPacker *packer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluPacker, tlu_packer_free)

TluPacked tlu_pack(TluPacker *packer, const TluTable *table);
bool tlu_unpack(TluPacker *packer, const TluPacked *packed, TluTable *table, GError **error);
