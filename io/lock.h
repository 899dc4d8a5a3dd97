// Keeps two runs from using one folder. The system releases the lock however a process ends.
#pragma once

#include "src/base/arena.h"

#define TLU_LOCK_FILE ".lock"

typedef struct {
    const char *folder;
    int descriptor;
} TluLock;

// Makes the folder if need be. Nothing is held yet, and all is released when `arena` is freed.
bool tlu_lock_open(TluLock *lock, TluArena *arena, const char *folder, GError **error);

// Locks one numbered part of the folder, so that the shards of a sweep can share a folder. Unless
// it `waits`, it fails if another run still holds the part after two seconds.
bool tlu_lock_take(const TluLock *lock, uint32_t part, bool waits, GError **error);
void tlu_lock_release(const TluLock *lock, uint32_t part);
