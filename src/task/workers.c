#include "src/task/workers.h"

#include "src/base/clock.h"

enum { PROGRESS_MICROSECONDS = 100000 };

static bool is_signalled(const TluWorkers *workers) {
    return workers->caught && *workers->caught;
}

// Returns true if it stopped only because the workers have no room.
static bool send_tasks(TluWorkers *workers, TluScheduler *scheduler, TluTraffic *traffic,
                       GError **error) {
    while (!*error && !is_signalled(workers)) {
        GByteArray *task = NULL;
        if (!workers->has_room(workers))
            return true;
        if (!scheduler->next(scheduler, &task, error) || !task)
            break;
        traffic->tasks++;
        traffic->bytes += task->len;
        workers->send(workers, task);
    }
    return false;
}

bool tlu_workers_run(TluWorkers *workers, TluScheduler *scheduler, TluProgress *progress,
                     GError **error) {
    GError *failure = NULL;
    TluTraffic traffic = {.seconds = -tlu_now()};
    for (uint64_t replies = 0;;) {
        double started = tlu_time_used();
        uint64_t bytes = traffic.bytes;
        bool has_more = send_tasks(workers, scheduler, &traffic, &failure);
        if (progress && !failure)
            progress->report(progress, scheduler->activity, scheduler->done, scheduler->total);
        bool is_idle = replies == traffic.tasks && !has_more;
        if (is_idle && (failure || is_signalled(workers) || !scheduler->expects_more))
            break;
        g_autoptr(GByteArray) reply =
            workers->receive(workers, is_idle ? 0 : PROGRESS_MICROSECONDS);
        replies += reply != NULL;
        traffic.bytes += reply ? reply->len : 0;
        if (reply && !failure)
            scheduler->take(scheduler, reply, &failure);
        traffic.busy_seconds += traffic.bytes > bytes ? tlu_time_used() - started : 0;
    }
    traffic.seconds += tlu_now();
    workers->census.traffic = traffic;
    if (!failure && is_signalled(workers) && scheduler->done < scheduler->total)
        tlu_error_set(&failure, TLU_INTERRUPTED,
                      "stopped by a signal; the same command goes on from here");
    return tlu_propagate(error, failure);
}

bool tlu_workers_share(TluWorkers *workers, GByteArray *task, GError **error) {
    GError *failure = NULL;
    for (int rank = 1; rank < workers->census.ranks; rank++)
        workers->send_to(workers, rank, g_byte_array_ref(task));
    for (int replies = 1; replies < workers->census.ranks;) {
        g_autoptr(GByteArray) reply = workers->receive(workers, PROGRESS_MICROSECONDS);
        replies += reply != NULL;
        if (reply && !failure)
            tlu_reply_open(reply, &(TluReader){0}, &failure);
    }
    return tlu_propagate(error, failure);
}
