// A scratch file of checksummed records, which holds the tables until the artifact is written.
#pragma once

#include "io/shelf.h"

typedef struct TluSpool TluSpool;

// Lies beside `output`, on the file system that must have room for the artifact anyway.
TluSpool *tlu_spool_new(const char *output, GError **error);
void tlu_spool_free(TluSpool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluSpool, tlu_spool_free)

// Appends a compressed table, and sets its place.
bool tlu_spool_add(TluSpool *spool, const TluPacked *packed, TluStored *table, GError **error);

TluShelf *tlu_spool_shelf(TluSpool *spool);
