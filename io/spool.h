// A file of checksummed records, which holds the tables until the artifact is written. A
// persistent spool also holds notes of the work done, and is the checkpoint.
#pragma once

#include "src/forms/store.h"

// It stays open for as long as the arena in which it was made.
typedef struct TluSpool TluSpool;

// A scratch file beside `output`, on the file system that must have room for the artifact anyway.
TluSpool *tlu_spool_new(TluArena *arena, const char *output, GError **error);

// A persistent spool. It keeps the records of `path` up to the first that is damaged or was written
// under another `key`, and appends after them.
TluSpool *tlu_spool_open(TluArena *arena, const char *path, const char *key, GError **error);

// Appends a compressed table, and sets its place.
bool tlu_spool_add(TluSpool *spool, const TluPacked *packed, TluStored *table, GError **error);

// In a persistent spool, the note and all earlier records then survive the death of the process,
// and within seconds a crash of the machine. A scratch spool drops the note.
bool tlu_spool_note(TluSpool *spool, const GByteArray *note, GError **error);

// How many notes the spool had when it was opened, and one of them, which the caller frees.
size_t tlu_spool_notes(const TluSpool *spool);
GByteArray *tlu_spool_recall(TluSpool *spool, size_t number, GError **error);

TluTableStore *tlu_spool_store(TluSpool *spool);
