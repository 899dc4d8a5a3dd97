#include "src/task/task.h"

GByteArray *tlu_task_new(const char *kind) {
    GByteArray *task = g_byte_array_new();
    tlu_wire_put(task, &(TluTaskHead){0}, sizeof(TluTaskHead));
    tlu_wire_put_text(task, kind);
    return task;
}

GByteArray *tlu_task_run(const GByteArray *task, const TluTaskKind *kinds,
                         const TluKernel *kernel) {
    TluReader input = tlu_wire_open(task);
    GByteArray *reply = g_byte_array_new();
    tlu_wire_put(reply, tlu_wire_get(&input, TluTaskHead, 1), sizeof(TluTaskHead));
    const char *name = tlu_wire_get_text(&input);
    while (kinds->name && !g_str_equal(kinds->name, name))
        kinds++;
    g_autoptr(GError) error = NULL;
    if (kinds->name ? kinds->run(&input, kernel, reply, &error)
                    : tlu_system_error(&error, "this worker has no task of the kind '%s'", name))
        return reply;
    tlu_task_head(reply)->status = tlu_error_status(error);
    tlu_wire_put_text(g_byte_array_set_size(reply, sizeof(TluTaskHead)), error->message);
    return reply;
}

bool tlu_reply_open(const GByteArray *reply, TluReader *output, GError **error) {
    *output = tlu_wire_open(reply);
    TluStatus status = tlu_wire_get(output, TluTaskHead, 1)->status;
    if (status != TLU_PASS)
        tlu_error_set(error, status, "%s", tlu_wire_get_text(output));
    return status == TLU_PASS;
}
