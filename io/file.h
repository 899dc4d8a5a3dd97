// Reading a file whole, and replacing one whole or not at all.
#pragma once

#include "src/base/error.h"
#include "src/base/sha256.h"

// Fails if what was read from `path` only stands in for a file that Git has not fetched.
bool tlu_file_check_fetched(const char *path, const char *data, size_t size, GError **error);

// Maps a regular file into memory, with that check.
GBytes *tlu_file_map(const char *path, GError **error);

bool tlu_file_hash(const char *path, TluHash *hash, GError **error);

// Whether `text` is anywhere among those bytes.
bool tlu_bytes_hold(const char *data, size_t size, const char *text);

// What a file that is not of the kind expected seems to be, as "a TFLite model; ...", or NULL.
const char *tlu_file_guess(GBytes *contents);

// Whether both exist, and are one file or folder.
bool tlu_file_is_same(const char *a, const char *b);

// The absolute path with no links in it, of a file that need not exist yet. The caller frees it.
char *tlu_path_resolve(const char *path);

// Whether they name one file, which need not exist yet.
bool tlu_paths_coincide(const char *a, const char *b);

// Fails if there is something at `path` other than a regular file that may be written.
bool tlu_file_check_replaceable(const char *path, GError **error);

// Flushes the folder that holds `path`, where the file system can.
void tlu_folder_flush_around(const char *path);

// Makes the folder, and any above it.
bool tlu_folder_make(const char *path, GError **error);

// Writes all of it, or fails in the name of `path`.
bool tlu_file_write(int descriptor, const void *data, size_t size, const char *path,
                    GError **error);

// A new file beside its target, which is removed unless it is committed. There is none for a
// target that is read-only.
typedef struct {
    char *target, *path;
    int descriptor;
} TluDraft;

TluDraft *tlu_draft_new(const char *target, GError **error);

// For a caller that alone has this `tag`. It takes the place of the draft that a killed one left.
TluDraft *tlu_draft_tagged(const char *target, const char *tag, GError **error);

void tlu_draft_free(TluDraft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluDraft, tlu_draft_free)

bool tlu_draft_write(TluDraft *draft, const void *data, size_t size, GError **error);

// Flushes the draft to the disk and renames it over its target.
bool tlu_draft_commit(TluDraft *draft, GError **error);

// All those steps, for a text. `tag` may be NULL.
bool tlu_file_replace(const char *path, const char *text, const char *tag, GError **error);
