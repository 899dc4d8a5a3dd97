// SHA-256, by libcrypto.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "src/base/arena.h"

typedef struct {
    uint8_t bytes[32];
} TluHash;

typedef struct {
    char text[65];
} TluHashText;

typedef struct evp_md_ctx_st TluHasher;

TluHasher *tlu_hasher_new(void);
void tlu_hasher_free(TluHasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluHasher, tlu_hasher_free)

void tlu_hasher_add(TluHasher *hasher, const void *data, size_t size);

// The hash of what was added since the last call; the hasher is then ready for more.
TluHash tlu_hasher_finish(TluHasher *hasher);

// A hash that another thread is computing, since gigabytes take seconds.
typedef struct TluPendingHash TluPendingHash;

// Hashes what `hasher` has taken in, and then each of `parts`, which are mapped files as GBytes.
// It holds the files until it is done, but releases their pages as it goes.
TluPendingHash *tlu_hash_begin(TluArena *arena, const TluHasher *hasher, GPtrArray *parts);
TluHash tlu_hash_await(TluPendingHash *pending);

// Makes it last as long as `arena` too.
TluPendingHash *tlu_hash_share(TluArena *arena, TluPendingHash *pending);

TluHashText tlu_hash_text(const TluHash *hash);
bool tlu_hash_parse(const char *text, TluHash *hash);
bool tlu_hash_equal(const TluHash *a, const TluHash *b);

// An empty GHashTable whose keys are TluHash pointers that it does not own.
GHashTable *tlu_hash_index_new(void);
