#include "lib/status.h"

static GPrivate message = G_PRIVATE_INIT(g_free);

const char *tluforge_version(void) {
    return TLU_VERSION;
}

const char *tluforge_message(void) {
    return g_private_get(&message) ? g_private_get(&message) : "";
}

TluforgeStatus tlu_public_status(GError *error) {
    if (!error)
        return TLUFORGE_PASS;
    TluforgeStatus status = (TluforgeStatus)tlu_error_status(error);
    g_private_replace(&message, g_strdup(error->message));
    g_error_free(error);
    return status;
}

TluforgeStatus tlu_public_failure(const char *reason) {
    g_private_replace(&message, g_strdup(reason));
    return TLUFORGE_FAIL;
}
