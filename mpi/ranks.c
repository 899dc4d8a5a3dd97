#include "mpi/ranks.h"

#include "mpi/launcher.h"
#include "mpi/message_queue.h"
#include "src/task/thread_pool.h"

enum { TAG_WORK, TAG_STOP, TAG_SIGNAL };

enum {
    MAX_BACKLOG = 64, // of tasks on their way out, which bounds the leader's memory
    // Microseconds to sleep with nothing to do. Only a reply from the pool ends a sleep early.
    SHORTEST_NAP = 100,
    SENDING_NAP = 500, // at most, while a message needs this rank's help to leave
    LONGEST_NAP = 4000,
    BUSY_NAP = 100000, // on a rank that has no room, and so expects no message
};

// What each rank tells the leader as it starts.
typedef struct {
    int threads;
    TluStatus status;
    char message[256];
} Greeting;

struct TluRanks {
    TluWorkers workers;
    int rank, count;
    MPI_Comm peers;
    TluMessageQueue *queue; // NULL if MPI was not started
    TluThreadPool *pool;    // NULL if this rank could not start
    Greeting *greetings;    // of every rank, on the leader
    GQueue room;            // holds a rank once for each task that it can still take
    guint64 nap;
};

// A message from another rank or a reply from this one's pool, or NULL after a short wait. Each
// look at the message queue takes a core from the pool, so looks grow rare while nothing comes.
static GByteArray *await(TluRanks *ranks, guint64 microseconds, int *from, int *tag) {
    TluWorkers *pool = ranks->pool;
    GByteArray *message = pool ? pool->receive(pool, 0) : NULL;
    message = message ? message : tlu_message_queue_receive(ranks->queue, from, tag);
    guint64 nap =
        MIN(ranks->nap, tlu_message_queue_backlog(ranks->queue) ? SENDING_NAP : LONGEST_NAP);
    if (!message && pool)
        message = pool->receive(pool, MIN(nap, microseconds));
    else if (!message)
        g_usleep(nap);
    ranks->nap = *from == ranks->rank ? 2 * nap + 1 : SHORTEST_NAP;
    return message;
}

static void send_number(TluRanks *ranks, int to, int tag, int number) {
    GByteArray *message = g_byte_array_new();
    tlu_wire_put(message, &number, sizeof number);
    tlu_message_queue_send(ranks->queue, to, tag, message);
}

static int take_number(GByteArray *message) {
    int number = *(const int *)message->data;
    g_byte_array_unref(message);
    return number;
}

static bool has_room(TluWorkers *workers) {
    TluRanks *ranks = (TluRanks *)workers;
    return ranks->room.length && tlu_message_queue_backlog(ranks->queue) < MAX_BACKLOG;
}

static void send_task(TluWorkers *workers, GByteArray *task) {
    TluRanks *ranks = (TluRanks *)workers;
    int rank = GPOINTER_TO_INT(g_queue_pop_head(&ranks->room));
    if (rank)
        tlu_message_queue_send(ranks->queue, rank, TAG_WORK, task);
    else
        ranks->pool->send(ranks->pool, task);
}

static GByteArray *receive_reply(TluWorkers *workers, guint64 microseconds) {
    TluRanks *ranks = (TluRanks *)workers;
    int from = 0, tag = TAG_WORK;
    GByteArray *message = await(ranks, microseconds, &from, &tag);
    if (tag == TAG_SIGNAL)
        raise(take_number(g_steal_pointer(&message)));
    if (message)
        g_queue_push_tail(&ranks->room, GINT_TO_POINTER(from));
    return message;
}

// Each rank's first place comes before any rank's second, so that a few tasks are spread out.
static void make_room(TluRanks *ranks) {
    guint places = (guint)ranks->workers.census.threads * TLU_TASKS_A_THREAD;
    for (int place = 0; ranks->room.length < places; place++)
        for (int rank = 0; rank < ranks->count; rank++)
            if (place < ranks->greetings[rank].threads * TLU_TASKS_A_THREAD)
                g_queue_push_tail(&ranks->room, GINT_TO_POINTER(rank));
}

static void greet(TluRanks *ranks, bool is_stranded) {
    g_autoptr(GError) error = NULL;
    if (is_stranded)
        tlu_error_set(&error, TLU_BAD_INPUT,
                      "srun started tasks that cannot reach each other; use srun --mpi=pmix");
    else
        ranks->pool = tlu_thread_pool_new(ranks->workers.kinds, &error);
    Greeting own = {error ? 0 : ranks->pool->census.threads,
                    .status = error ? tlu_error_status(error) : TLU_PASS};
    g_strlcpy(own.message, error ? error->message : "", sizeof own.message);
    ranks->greetings = g_new0(Greeting, ranks->rank ? 1 : ranks->count);
    ranks->greetings[0] = own;
    if (ranks->queue)
        MPI_Gather(&own, sizeof own, MPI_BYTE, ranks->greetings, sizeof own, MPI_BYTE, 0,
                   ranks->peers);
}

TluRanks *tlu_ranks_start(char **argv, const TluTaskKind *kinds,
                          const volatile sig_atomic_t *caught) {
    TluRanks *ranks = g_new(TluRanks, 1);
    *ranks = (TluRanks){{has_room, send_task, receive_reply, kinds, .caught = caught}, .count = 1};
    TluLaunch launch = tlu_launch_claim(argv);
    if (launch == TLU_LAUNCHED) {
        int provided;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
        ranks->peers = tlu_launch_peers(argv + 1);
        MPI_Comm_rank(ranks->peers, &ranks->rank);
        MPI_Comm_size(ranks->peers, &ranks->count);
        ranks->queue = tlu_message_queue_new(ranks->peers);
    }
    if (launch == TLU_STRANDED && g_strcmp0(g_getenv("SLURM_PROCID"), "0") != 0)
        ranks->rank = 1; // so that only the first of them prints the error
    greet(ranks, launch == TLU_STRANDED);
    return ranks;
}

bool tlu_ranks_is_leader(const TluRanks *ranks) {
    return ranks->rank == 0;
}

TluWorkers *tlu_ranks_workers(TluRanks *ranks, GError **error) {
    TluCensus census = {.ranks = ranks->count};
    for (int rank = 0; rank < ranks->count; rank++) {
        const Greeting *greeting = &ranks->greetings[rank];
        census.threads += greeting->threads;
        if (greeting->status == TLU_PASS)
            continue;
        tlu_error_set(error, greeting->status, "%s", greeting->message);
        if (rank)
            g_prefix_error(error, "on rank %d, ", rank);
        return NULL;
    }
    census.kernel = ranks->pool->census.kernel;
    ranks->workers.census = census;
    ranks->pool->caught = ranks->workers.caught;
    make_room(ranks);
    return ranks->count > 1 ? &ranks->workers : ranks->pool;
}

int tlu_ranks_serve(TluRanks *ranks) {
    TluWorkers *pool = ranks->pool;
    for (bool has_told = false; ranks->queue;) {
        if (*ranks->workers.caught && !has_told) {
            send_number(ranks, 0, TAG_SIGNAL, *ranks->workers.caught);
            has_told = true;
        }
        int from = ranks->rank, tag = TAG_WORK;
        GByteArray *message =
            pool && !pool->has_room(pool) && !tlu_message_queue_backlog(ranks->queue)
                ? pool->receive(pool, BUSY_NAP)
                : await(ranks, BUSY_NAP, &from, &tag);
        if (tag == TAG_STOP)
            return take_number(message);
        if (message && from == ranks->rank)
            tlu_message_queue_send(ranks->queue, 0, TAG_WORK, message);
        else if (message && pool)
            pool->send(pool, message);
    }
    return (int)ranks->greetings->status; // it cannot reach the leader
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
