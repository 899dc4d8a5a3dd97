// Encodes a form as 64-bit words. The words make a table of the type TLU_FORM_WORDS, which is
// hashed, deduplicated, sent and spooled like any other. docs/specification.md gives the layout.
#pragma once

#include "src/base/arena.h"
#include "src/forms/form.h"

enum { TLU_MAX_THRESHOLDS = 1 << 24 };

// The table is valid until `words`, an array of int64_t, is changed.
TluTable tlu_form_write(const TluForm *form, GArray *words);

// These two read only the first word.
TluFormKind tlu_words_kind(const TluTable *words);
bool tlu_words_claim_exact(const TluTable *words);

// Decodes a form, and fails unless it is safe to apply to any input. Its arrays belong to `arena`.
bool tlu_form_read(TluArena *arena, const TluTable *words, TluForm *form, GError **error);
