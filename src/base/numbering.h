// Deduplicates keys: each distinct string of bytes keeps the first number that it is offered.
#pragma once

#include "src/base/arena.h"

typedef struct TluNumbering TluNumbering;

// The arena owns the table and the copies of the keys.
TluNumbering *tlu_numbering_new(TluArena *arena);

// Returns the number of an equal key that was seen before. A new key is copied, and gets `fresh`.
uint32_t tlu_number_of(TluNumbering *numbering, const void *key, size_t size, uint32_t fresh);
