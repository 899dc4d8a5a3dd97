#include "lib/status.h"

static GPrivate message = G_PRIVATE_INIT(g_free);

// Under any other model, a thread's first use of it could allocate.
static _Thread_local bool is_out_of_memory __attribute__((tls_model("initial-exec")));

const char *tluforge_version(void) {
    return TLU_VERSION;
}

const char *tluforge_message(void) {
    const char *text = is_out_of_memory ? TLU_OUT_OF_MEMORY : g_private_get(&message);
    return text ? text : "";
}

TluforgeStatus tlu_public_message(TluforgeStatus status, char *text) {
    g_private_replace(&message, text);
    is_out_of_memory = false;
    return status;
}

TluforgeStatus tlu_public_status(GError *error) {
    g_autoptr(GError) owned = error;
    return owned ? tlu_public_message((TluforgeStatus)tlu_error_status(owned),
                                      g_steal_pointer(&owned->message))
                 : TLUFORGE_PASS;
}

TluforgeStatus tlu_out_of_memory(void) {
    is_out_of_memory = true;
    return TLUFORGE_SYSTEM;
}
