#include "verify/witness/task.h"

#include <omp.h>

#include "verify/witness/parcel.h"

// A searcher that this process knows. One that came as a parcel has an arena of its own.
typedef struct {
    const void *key;
    const TluSearcher *searcher;
    TluArena *arena;
} Known;

static GMutex lock;
static GSList *known;

static void remember(Known it) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    known = g_slist_prepend(known, g_memdup2(&it, sizeof it));
}

static Known *find(const void *key) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    GSList *it = known;
    while (it && ((Known *)it->data)->key != key)
        it = it->next;
    return it ? it->data : NULL;
}

static void forget(const void *key) {
    g_autofree Known *it = find(key);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    known = g_slist_remove(known, it);
    if (it && it->arena)
        tlu_arena_free(it->arena);
}

bool tlu_searcher_task_run(TluReader *input, const TluKernel *kernel,
                           G_GNUC_UNUSED GByteArray *output, GError **error) {
    const void *key = *tlu_wire_get(input, void *, 1);
    size_t size = (size_t)(input->end - input->next);
    forget(key);
    if (!size)
        return true;
    g_autoptr(TluArena) arena = tlu_arena_new();
    uint8_t *parcel = tlu_arena_try_alloc(arena, size, 1);
    if (!parcel)
        return tlu_arena_check(arena, error);
    memcpy(parcel, input->next, size);
    TluProblem problem = tlu_parcel_read(arena, &(TluReader){parcel, parcel + size}, kernel);
    const TluSearcher *searcher = tlu_searcher_new(arena, &problem, error);
    if (searcher)
        remember((Known){key, searcher, g_steal_pointer(&arena)});
    return searcher != NULL;
}

static GByteArray *start_task(const TluSearcher *searcher) {
    GByteArray *task = tlu_task_new(TLU_SEARCHER_TASK);
    tlu_wire_put(task, &searcher, sizeof searcher);
    return task;
}

bool tlu_searcher_share(const TluSearcher *searcher, TluWorkers *workers, GError **error) {
    g_autoptr(GByteArray) task = start_task(searcher);
    remember((Known){searcher, searcher, NULL});
    return workers->census.ranks == 1 || (tlu_parcel_write(task, &searcher->problem, error) &&
                                          tlu_workers_share(workers, task, error));
}

void tlu_searcher_withdraw(const TluSearcher *searcher, TluWorkers *workers) {
    g_autoptr(GByteArray) task = start_task(searcher);
    forget(searcher);
    tlu_workers_share(workers, task, NULL);
}

void tlu_inputs_write(GByteArray *message, const TluNet *net, const TluTensor *const *inputs) {
    for (guint i = 0; i < net->inputs->len; i++)
        tlu_wire_put(message, inputs[i]->data,
                     (size_t)inputs[i]->count * tlu_type_size(inputs[i]->type));
}

const TluTensor **tlu_inputs_read(TluArena *arena, TluReader *reader, const TluNet *net) {
    const TluTensor **inputs = tlu_new(arena, const TluTensor *, net->inputs->len);
    for (guint i = 0; i < net->inputs->len; i++) {
        const TluNetNode *node = net->inputs->pdata[i];
        TluTensor tensor = {node->type, node->shape, .count = tlu_shape_count(&node->shape)};
        tensor.data =
            (void *)tlu_wire_skip(reader, (size_t)tensor.count * tlu_type_size(node->type));
        inputs[i] = tlu_arena_copy(arena, &tensor, 1, sizeof tensor);
    }
    return inputs;
}

bool tlu_climb_task_run(TluReader *input, G_GNUC_UNUSED const TluKernel *kernel, GByteArray *output,
                        GError **error) {
    const TluClimbHead *head = tlu_wire_get(input, TluClimbHead, 1);
    const Known *it = find(head->key);
    if (!it)
        return tlu_system_error(error, "a worker was not given the net to search");
    omp_set_num_threads(1); // the other threads have tasks of their own
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluSearcher *searcher = it->searcher;
    const TluTensor **start =
        tlu_wire_has_more(input) ? tlu_inputs_read(arena, input, searcher->net) : NULL;
    const TluTensor *const *inputs = tlu_climb(searcher, arena, head->climb, start, error);
    double *scores = tlu_new(arena, double, searcher->problem.goal_count);
    if (!inputs || !tlu_arena_check(arena, error) ||
        !tlu_score_all(searcher, inputs, scores, error))
        return false;
    tlu_wire_put(output, head, sizeof *head);
    tlu_wire_put(output, scores, searcher->problem.goal_count * sizeof *scores);
    tlu_inputs_write(output, searcher->net, inputs);
    return true;
}
