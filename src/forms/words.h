// A form as a list of 64-bit words. That is a table of the type TLU_FORM_WORDS, and is hashed,
// deduplicated, sent and spooled like any other. docs/artifact.md gives the layout.
#pragma once

#include "src/base/arena.h"
#include "src/forms/form.h"

enum { TLU_MAX_THRESHOLDS = 1 << 24 };

// The table is valid until `words`, an array of int64_t, is changed.
TluTable tlu_form_write(const TluForm *form, GArray *words);

// What the first word says.
TluFormKind tlu_words_kind(const TluTable *words);
bool tlu_words_claim_exact(const TluTable *words);

// Fails unless the form is safe to apply to any input. Its arrays belong to `arena`.
bool tlu_form_read(TluArena *arena, const TluTable *words, TluForm *form, GError **error);
