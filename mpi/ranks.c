#include "mpi/ranks.h"

#include <mpi.h>

#include "mpi/launcher.h"
#include "mpi/message_queue.h"
#include "src/task/thread_pool.h"
#include "verify/unit.h"
#include "src/base/clock.h"

enum { TAG_WORK, TAG_STOP, TAG_SIGNAL };

enum {
    UNITS_A_THREAD = 2, // one to run, and one at hand for when that is done
    MAX_BACKLOG = 64,   // of units on their way out, which bounds the leader's memory
    // Microseconds to sleep with nothing to do. Only the pool's replies end a sleep early.
    SHORTEST_NAP = 100,
    SENDING_NAP = 500, // at most, while a message needs this rank's help to leave
    LONGEST_NAP = 4000,
    LONELY_NAP = 100000,
};

// What each rank tells the leader as it starts.
typedef struct {
    int threads;
    char complaint[256];
} Greeting;

struct TluRanks {
    int rank, count;
    const TluKernel *kernel;
    Greeting *greetings;
    MPI_Comm peers;
    TluMessageQueue *queue; // NULL if MPI was not started
    TluThreadPool *pool;
    GQueue room; // a rank for each unit that it can yet be given
    guint64 nap;
    TluTraffic traffic;
    const volatile sig_atomic_t *caught;
    bool is_stranded; // srun has started several tasks with no way to reach each other
};

static Greeting greet(TluRanks *ranks) {
    Greeting greeting = {.threads = tlu_thread_pool_size()};
    g_autoptr(GError) error = NULL;
    ranks->kernel = tlu_kernel_select(g_getenv("TLUFORGE_ISA"), &error);
    if (error)
        g_strlcpy(greeting.complaint, error->message, sizeof greeting.complaint);
    else if (ranks->is_stranded)
        g_strlcpy(greeting.complaint,
                  "srun started tasks that cannot reach each other; use srun --mpi=pmix",
                  sizeof greeting.complaint);
    return greeting;
}

// Each rank's first place comes before any rank's second, so that a few units are spread out.
static void make_room(TluRanks *ranks) {
    for (int place = 0, takers = 1; takers; place++) {
        takers = 0;
        for (int rank = 0; rank < ranks->count; rank++)
            if (place < ranks->greetings[rank].threads * UNITS_A_THREAD) {
                g_queue_push_tail(&ranks->room, GINT_TO_POINTER(rank));
                takers++;
            }
    }
}

static TluRanks *muster(TluRanks *ranks) {
    Greeting own = greet(ranks);
    ranks->greetings = g_new0(Greeting, ranks->rank ? 1 : ranks->count);
    ranks->greetings[0] = own;
    if (ranks->queue)
        MPI_Gather(&own, sizeof own, MPI_BYTE, ranks->greetings, sizeof own, MPI_BYTE, 0,
                   ranks->peers);
    if (tlu_ranks_is_leader(ranks))
        make_room(ranks);
    ranks->pool = tlu_thread_pool_new(ranks->kernel);
    return ranks;
}

TluRanks *tlu_ranks_start(char **argv, const volatile sig_atomic_t *caught) {
    TluRanks *ranks = g_new0(TluRanks, 1);
    ranks->count = 1;
    ranks->caught = caught;
    TluLaunch launch = tlu_launch_claim(argv);
    if (launch == TLU_LAUNCHED) {
        int provided;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
        ranks->peers = tlu_launch_peers(argv + 1);
        MPI_Comm_rank(ranks->peers, &ranks->rank);
        MPI_Comm_size(ranks->peers, &ranks->count);
        ranks->queue = tlu_message_queue_new(ranks->peers);
    }
    ranks->is_stranded = launch == TLU_STRANDED;
    if (ranks->is_stranded && g_strcmp0(g_getenv("SLURM_PROCID"), "0") != 0)
        ranks->rank = 1; // and so leaves the message to the first
    return muster(ranks);
}

TluRanks *tlu_ranks_alone(void) {
    static const sig_atomic_t NEVER = 0;
    return muster(g_memdup2(&(TluRanks){.count = 1, .caught = &NEVER}, sizeof(TluRanks)));
}

bool tlu_ranks_is_leader(const TluRanks *ranks) {
    return ranks->rank == 0;
}

bool tlu_ranks_check(const TluRanks *ranks, GError **error) {
    for (int rank = 0; rank < ranks->count; rank++) {
        const char *complaint = ranks->greetings[rank].complaint;
        if (*complaint)
            return rank ? tlu_bad_input(error, "on rank %d, %s", rank, complaint)
                        : tlu_bad_input(error, "%s", complaint);
    }
    return true;
}

TluCensus tlu_ranks_census(const TluRanks *ranks) {
    TluCensus census = {ranks->traffic, ranks->count, 0, ranks->kernel};
    for (int rank = 0; rank < ranks->count; rank++)
        census.threads += ranks->greetings[rank].threads;
    return census;
}

static unsigned backlog(const TluRanks *ranks) {
    return ranks->queue ? tlu_message_queue_backlog(ranks->queue) : 0;
}

// A message from another rank or from this one's pool, or NULL after a short wait for one.
// Each look at the queue takes a core from the pool, so looks grow rare while nothing comes.
static GByteArray *await(TluRanks *ranks, bool expects_messages, int *from, int *tag) {
    *from = ranks->rank;
    *tag = TAG_WORK;
    if (!expects_messages && !backlog(ranks))
        return tlu_thread_pool_collect(ranks->pool, LONELY_NAP);
    GByteArray *message = tlu_thread_pool_collect(ranks->pool, 0);
    message = message ? message : tlu_message_queue_receive(ranks->queue, from, tag);
    guint64 nap = MIN(ranks->nap, backlog(ranks) ? SENDING_NAP : LONGEST_NAP);
    message = message ? message : tlu_thread_pool_collect(ranks->pool, nap);
    ranks->nap = *from == ranks->rank ? 2 * nap + 1 : SHORTEST_NAP;
    return message;
}

static void send_number(TluRanks *ranks, int to, int tag, int number) {
    GByteArray *message = g_byte_array_new();
    tlu_wire_put(message, &number, sizeof number);
    tlu_message_queue_send(ranks->queue, to, tag, message);
}

static int take_number(GByteArray *message) {
    TluReader reader = tlu_wire_open(message);
    int number = *tlu_wire_get(&reader, int, 1);
    g_byte_array_unref(message);
    return number;
}

int tlu_ranks_serve(TluRanks *ranks) {
    if (ranks->is_stranded)
        return TLU_BAD_INPUT;
    int room = ranks->greetings->threads * UNITS_A_THREAD;
    for (bool has_told = false;;) {
        if (*ranks->caught && !has_told) {
            send_number(ranks, 0, TAG_SIGNAL, *ranks->caught);
            has_told = true;
        }
        int from, tag;
        GByteArray *message = await(ranks, room > 0, &from, &tag);
        if (tag == TAG_STOP)
            return take_number(message);
        if (!message)
            continue;
        room += from == ranks->rank ? 1 : -1;
        if (from == ranks->rank)
            tlu_message_queue_send(ranks->queue, 0, TAG_WORK, message);
        else
            tlu_thread_pool_give(ranks->pool, message);
    }
}

static void give_out(TluRanks *ranks, TluScheduler *scheduler, TluTraffic *traffic,
                     GError **error) {
    while (!*error && !*ranks->caught && ranks->room.length && backlog(ranks) < MAX_BACKLOG) {
        GByteArray *unit = NULL;
        if (!scheduler->next(scheduler, &unit, error) || !unit)
            return;
        traffic->units++;
        traffic->bytes += unit->len;
        int rank = GPOINTER_TO_INT(g_queue_pop_head(&ranks->room));
        if (rank)
            tlu_message_queue_send(ranks->queue, rank, TAG_WORK, unit);
        else
            tlu_thread_pool_give(ranks->pool, unit);
    }
}

// A reply, whose rank then has room for another unit, or NULL.
static GByteArray *await_reply(TluRanks *ranks) {
    int from, tag;
    GByteArray *message = await(ranks, ranks->count > 1, &from, &tag);
    if (tag == TAG_SIGNAL)
        raise(take_number(g_steal_pointer(&message)));
    if (message)
        g_queue_push_tail(&ranks->room, GINT_TO_POINTER(from));
    return message;
}

bool tlu_ranks_schedule(TluRanks *ranks, TluScheduler *scheduler, TluProgress *progress,
                        GError **error) {
    GError *failure = NULL;
    TluTraffic traffic = {.seconds = -tlu_now()};
    for (uint64_t replies = 0;;) {
        double started = tlu_time_used();
        uint64_t bytes = traffic.bytes;
        give_out(ranks, scheduler, &traffic, &failure);
        if (progress && !failure)
            progress->report(progress, scheduler->activity, scheduler->done, scheduler->total);
        bool is_idle = replies == traffic.units && !backlog(ranks);
        if (is_idle && (failure || *ranks->caught || !scheduler->expects_more))
            break;
        g_autoptr(GByteArray) reply = is_idle && !ranks->queue ? NULL : await_reply(ranks);
        replies += reply != NULL;
        traffic.bytes += reply ? reply->len : 0;
        if (reply && !failure)
            scheduler->take(scheduler, reply, &failure);
        traffic.busy_seconds += traffic.bytes > bytes ? tlu_time_used() - started : 0;
    }
    traffic.seconds += tlu_now();
    ranks->traffic = traffic;
    if (!failure && *ranks->caught && scheduler->done < scheduler->total)
        tlu_error_set(&failure, TLU_INTERRUPTED,
                      "stopped by a signal; the same command goes on from here");
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

void tlu_ranks_stop(TluRanks *ranks, int status) {
    for (int rank = 1; tlu_ranks_is_leader(ranks) && rank < ranks->count; rank++)
        send_number(ranks, rank, TAG_STOP, status);
    tlu_thread_pool_free(ranks->pool);
    if (ranks->queue) {
        tlu_message_queue_free(ranks->queue);
        MPI_Comm_free(&ranks->peers);
        MPI_Finalize();
    }
    g_queue_clear(&ranks->room);
    g_free(ranks->greetings);
    g_free(ranks);
}
