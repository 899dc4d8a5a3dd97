// What the exports that write source code have in common.
#pragma once

#include "src/graph/tensor.h"
#include "src/tables/plan.h"

// Gives out identifiers that differ from each other.
typedef struct TluNamer TluNamer;
TluNamer *tlu_namer_new(TluArena *arena);

// Lower-case letters, digits and single underscores, which start with `prefix` and recall `text`.
const char *tlu_namer_take(TluNamer *namer, const char *prefix, const char *text);

// Printable ASCII in double quotes, which ends no comment, line or string of any language here.
const char *tlu_quoted(TluArena *arena, const char *text);

// One line on a site's inputs and error, for a comment.
const char *tlu_site_caption(TluArena *arena, const TluSite *site, uint64_t max_error);

// A tensor of integers as lists within lists, between those brackets.
void tlu_append_nested(GString *text, const TluTensor *tensor, const char *brackets);

// As "2, 3, 4", or with another `separator`.
const char *tlu_numbers_text(TluArena *arena, const int64_t *numbers, int count,
                             const char *separator);
