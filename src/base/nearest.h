// Finds the name that a mistyped one was probably meant to be.
#pragma once

#include <stddef.h>

typedef struct {
    const char *typed;
    const char *name; // NULL until one is considered
    size_t distance;  // in bytes inserted, deleted or changed, letter case aside
} TluNearest;

void tlu_nearest_consider(TluNearest *nearest, const char *name);
