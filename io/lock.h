// Keeps two runs from using one folder. The system releases the lock however a process ends.
#pragma once

#include "src/base/error.h"

#define TLU_LOCK_FILE ".lock"

typedef struct TluLock TluLock;

// Makes the folder if need be. Nothing is held yet.
TluLock *tlu_lock_new(const char *folder, GError **error);
void tlu_lock_free(TluLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluLock, tlu_lock_free)

// Locks one numbered part of the folder, so that the shards of a sweep can share a folder. Unless
// it `waits`, it fails if another run still holds the part after two seconds.
bool tlu_lock_take(TluLock *lock, uint32_t part, bool waits, GError **error);
void tlu_lock_release(TluLock *lock, uint32_t part);
