#include "src/base/error.h"

#include <errno.h>

void tlu_error_set(GError **error, TluStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(TLU_ERROR, (int)status, format, arguments));
    va_end(arguments);
}

bool tlu_file_error(GError **error, int code, const char *verb, const char *path) {
    bool wrong_path = code == ENOENT || code == ENOTDIR || code == EISDIR || code == EACCES ||
                      code == ENAMETOOLONG || code == ELOOP || code == EROFS;
    bool no_room = code == ENOSPC || code == EDQUOT || code == EFBIG;
    tlu_error_set(error, wrong_path ? TLU_BAD_INPUT : TLU_SYSTEM, "cannot %s %s: %s%s", verb, path,
                  g_strerror(code), no_room ? "; free some space or write to another disk" : "");
    return false;
}

TluStatus tlu_error_status(const GError *error) {
    bool is_own = error->domain == TLU_ERROR && error->code != TLU_UNSUPPORTED;
    return is_own ? (TluStatus)error->code : TLU_BAD_INPUT;
}
