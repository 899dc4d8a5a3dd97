// Keeps two runs out of one folder. The system lets go when a process ends, however it ends.
#pragma once

#include "src/base/error.h"

#define TLU_LOCK_FILE ".lock"

typedef struct TluLock TluLock;

// Makes the folder if need be. Nothing is held yet.
TluLock *tlu_lock_new(const char *folder, GError **error);
void tlu_lock_free(TluLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluLock, tlu_lock_free)

// A folder has any number of parts, so that the shards of a sweep can share one. Unless it `waits`,
// it fails if another run still holds the part after a moment.
bool tlu_lock_take(TluLock *lock, uint32_t part, bool waits, GError **error);
void tlu_lock_release(TluLock *lock, uint32_t part);
