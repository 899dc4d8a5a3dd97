// Writes a report as one self-contained HTML page.
#pragma once

#include "io/document.h"
#include "src/forms/store.h"

// The plan's JSON, with a `plot` for each site. Only a plan with lookups needs `tables`.
json_t *tlu_report_document(const TluPlan *plan, const TluResults *results, TluTableStore *tables,
                            GError **error);

typedef struct {
    const char *title, *verdict, *headline;
    // Holds an artifact's `document`, or a sweep's `summary` and some of its runs' `documents`.
    json_t *data;
} TluPage;

// `tag` is as for tlu_file_replace.
bool tlu_page_write(const TluPage *page, const char *path, const char *tag, GError **error);

// Escapes text for HTML or XML. The caller frees the result.
char *tlu_markup_text(const char *text);
