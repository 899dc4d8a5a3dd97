// Failures travel as GError. A function that can fail returns false or NULL and sets its last
// argument; each caller on the way up may prefix the context that it knows.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define TLU_ERROR (g_quark_from_static_string("tluforge"))

// All but TLU_UNSUPPORTED are also the program's exit statuses.
typedef enum {
    TLU_PASS = 0,
    TLU_FAIL = 1,
    TLU_BAD_INPUT = 2,
    TLU_SYSTEM = 3,
    TLU_UNSUPPORTED = 4, // the input is valid but cannot have a table, so its node is skipped
    TLU_INTERRUPTED = 75,
} TluStatus;

// Returns NULL, so that a function that gives a pointer can fail with one `return`.
void *tlu_error_set(GError **error, TluStatus status, const char *format, ...) G_GNUC_PRINTF(3, 4);

// Each sets `error` and evaluates to false, so that a failure takes one `return`.
#define tlu_bad_input(error, ...) (tlu_error_set(error, TLU_BAD_INPUT, __VA_ARGS__), false)
#define tlu_system_error(error, ...) (tlu_error_set(error, TLU_SYSTEM, __VA_ARGS__), false)
#define tlu_unsupported(error, ...) (tlu_error_set(error, TLU_UNSUPPORTED, __VA_ARGS__), false)

// Puts some context in front of an error that is set already, and evaluates to false.
#define tlu_blame(error, ...) (g_prefix_error(error, __VA_ARGS__), false)

// Moves `failure` into `error`. Returns true if it is NULL, so that there was nothing to move.
bool tlu_propagate(GError **error, GError *failure);

// Reports errno `code` from doing `verb` to `path`: a wrong path is bad input, and anything else
// (a full disk, an I/O error) is the system's fault. Returns false.
bool tlu_file_error(GError **error, int code, const char *verb, const char *path);

// The exit status that `error` calls for.
TluStatus tlu_error_status(const GError *error);
