// Reads whole files, and replaces files atomically.
#pragma once

#include "src/base/error.h"
#include "src/base/sha256.h"

// Fails if the bytes read from `path` are a Git LFS pointer, and not the file itself.
bool tlu_file_check_fetched(const char *path, const char *data, size_t size, GError **error);

// Maps a regular file into memory, and applies that check.
GBytes *tlu_file_map(const char *path, GError **error);

bool tlu_file_hash(const char *path, TluHash *hash, GError **error);

// Whether `text` is anywhere among those bytes.
bool tlu_bytes_hold(const char *data, size_t size, const char *text);

// Guesses what an unexpected file is, as a phrase such as "a web page; ...". NULL if unknown.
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

// Opens a file for reading and writing, with any further `flags`, and makes it if need be. It stays
// open for as long as `arena` lasts. Returns its descriptor, or -1.
int tlu_file_open(TluArena *arena, const char *path, int flags, GError **error);

// Writes all the bytes to the descriptor. `path` is only for the error message.
bool tlu_file_write(int descriptor, const void *data, size_t size, const char *path,
                    GError **error);

// A draft is a temporary file beside its target. It is removed unless it is committed. Creating one
// fails if the target is read-only.
typedef struct {
    char *target, *path;
    int descriptor;
} TluDraft;

TluDraft *tlu_draft_new(const char *target, GError **error);

// Gives the draft a fixed name, so that it replaces any draft that a killed run left behind. No
// other process may use the same `tag` in that folder at the same time.
TluDraft *tlu_draft_tagged(const char *target, const char *tag, GError **error);

void tlu_draft_free(TluDraft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluDraft, tlu_draft_free)

bool tlu_draft_write(TluDraft *draft, const void *data, size_t size, GError **error);

// Flushes the draft to the disk and renames it over its target.
bool tlu_draft_commit(TluDraft *draft, GError **error);

// Writes a text to a draft and commits it. `tag` may be NULL.
bool tlu_file_replace(const char *path, const char *text, const char *tag, GError **error);
