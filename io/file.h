// Reading a file whole, and replacing one whole or not at all.
#pragma once

#include "src/base/error.h"

// Maps a regular file into memory.
GBytes *tlu_file_map(const char *path, GError **error);

// What a file that is not of the kind expected seems to be, as "a Git LFS pointer; ...", or NULL.
const char *tlu_file_guess(GBytes *contents);

// Whether both exist, and are one file or folder.
bool tlu_file_is_same(const char *a, const char *b);

// Fails unless a file could be put at `path` without harm to `input`.
bool tlu_output_check(const char *path, const char *input, GError **error);

// A new file beside its target, which is removed unless it is committed.
typedef struct {
    char *target, *path;
    int descriptor;
} TluDraft;

TluDraft *tlu_draft_new(const char *target, GError **error);
void tlu_draft_free(TluDraft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluDraft, tlu_draft_free)

bool tlu_draft_write(TluDraft *draft, const void *data, size_t size, GError **error);

// Gives up the draft's name, so that even a killed process leaves nothing behind.
void tlu_draft_unlink(TluDraft *draft);

// Flushes the draft to the disk and renames it over its target.
bool tlu_draft_commit(TluDraft *draft, GError **error);
