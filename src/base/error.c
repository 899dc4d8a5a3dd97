#include "src/base/error.h"

#include <errno.h>
#include <string.h>

#include "src/base/memory.h"

// HDF5, libyaml and protobuf-c fail in the same way for want of memory as for a damaged file.
void *tlu_error_set(GError **error, TluStatus status, const char *format, ...) {
    bool is_starved = error && status == TLU_BAD_INPUT && errno == ENOMEM && tlu_memory_is_capped();
    va_list arguments;
    va_start(arguments, format);
    GError *made =
        g_error_new_valist(TLU_ERROR, is_starved ? TLU_SYSTEM : (int)status, format, arguments);
    va_end(arguments);
    g_propagate_prefixed_error(error, made, "%s",
                               is_starved ? "out of memory, which may be why " : "");
    return NULL;
}

bool tlu_propagate(GError **error, GError *failure) {
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

// g_strerror would load a converter, which fails when memory is short.
bool tlu_file_error(GError **error, int code, const char *verb, const char *path) {
    bool wrong_path = code == ENOENT || code == ENOTDIR || code == EISDIR || code == EACCES ||
                      code == ENAMETOOLONG || code == ELOOP || code == EROFS;
    bool no_room = code == ENOSPC || code == EDQUOT || code == EFBIG;
    tlu_error_set(error, wrong_path ? TLU_BAD_INPUT : TLU_SYSTEM, "cannot %s %s: %s%s", verb, path,
                  strerror(code), no_room ? "; free some space or write to another disk" : "");
    return false;
}

TluStatus tlu_error_status(const GError *error) {
    if (error->domain != TLU_ERROR)
        return g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM) ? TLU_SYSTEM
                                                                        : TLU_BAD_INPUT;
    return error->code == TLU_UNSUPPORTED ? TLU_BAD_INPUT : (TluStatus)error->code;
}
