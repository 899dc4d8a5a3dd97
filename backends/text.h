// Names, quotes and numbers for the exports that write source code.
#pragma once

#include "src/graph/tensor.h"

// Makes an identifier of lower-case letters, digits and single underscores, which starts with
// `prefix` and resembles `text`. It differs from all those in `taken`, a table with string keys.
const char *tlu_identifier(TluArena *arena, GHashTable *taken, const char *prefix,
                           const char *text);

// Puts the text in double quotes, escaped so that it ends no comment, line or string in C, Python,
// Verilog or MLIR.
const char *tlu_quoted(TluArena *arena, const char *text);

// Appends a tensor of integers as lists within lists, between the two `brackets`.
void tlu_append_nested(GString *text, const TluTensor *tensor, const char *brackets);

// Gives "2, 3, 4", or the like with another `separator`.
const char *tlu_numbers_text(TluArena *arena, const int64_t *numbers, int count,
                             const char *separator);
