// No call blocks on a message: a blocked MPI call would use up a core, and two ranks that sent to
// each other at once would wait for ever. Only a rank's main thread calls MPI.
#include "mpi/ranks.h"

#include "mpi/launcher.h"
#include "mpi/peers.h"
#include "src/task/thread_pool.h"

enum { TAG_WORK, TAG_STOP, TAG_SIGNAL };

enum {
    MAX_BACKLOG = 64, // of tasks on their way out, which bounds the leader's memory
    // Microseconds to sleep with nothing to do. Only a reply from the pool ends a sleep early.
    SHORTEST_PAUSE = 100,
    SENDING_PAUSE = 500, // at most, while a message needs this rank's help to leave
    LONGEST_PAUSE = 4000,
    BUSY_PAUSE = 100000, // on a rank that has no room, and so expects no message
};

// What each rank tells the leader as it starts.
typedef struct {
    int threads;
    TluStatus status;
    char message[256];
} Greeting;

typedef struct {
    MPI_Request request;
    GByteArray *message;
} Sending;

struct TluRanks {
    TluWorkers workers;
    int rank, count;
    MPI_Comm peers;
    GArray *sending;     // the messages on their way out; NULL if MPI was not started
    TluThreadPool *pool; // NULL if this rank could not start
    Greeting *greetings; // of every rank, on the leader
    GQueue room;         // holds a rank once for each task that it can still take
    guint64 pause;
};

// Takes the message over. Tasks and replies are below the 2 GiB that a count can express.
static void send_message(TluRanks *ranks, int to, int tag, GByteArray *message) {
    g_array_append_vals(ranks->sending, &(Sending){MPI_REQUEST_NULL, message}, 1);
    MPI_Isend(message->data, (int)message->len, MPI_BYTE, to, tag, ranks->peers,
              &g_array_index(ranks->sending, Sending, ranks->sending->len - 1).request);
}

static void free_sent(TluRanks *ranks) {
    for (guint i = ranks->sending->len; i-- > 0;) {
        Sending *it = &g_array_index(ranks->sending, Sending, i);
        int has_left = 0;
        MPI_Test(&it->request, &has_left, MPI_STATUS_IGNORE);
        if (has_left) {
            g_byte_array_unref(it->message);
            g_array_remove_index_fast(ranks->sending, i);
        }
    }
}

// A message that has arrived, or NULL.
static GByteArray *poll_message(TluRanks *ranks, int *from, int *tag) {
    MPI_Status status;
    int has_arrived = 0, size = 0;
    free_sent(ranks);
    // A probe looks before it makes progress, so the first may miss what is already there.
    for (int attempt = 0; attempt < 2 && !has_arrived; attempt++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, ranks->peers, &has_arrived, &status);
    if (!has_arrived)
        return NULL;
    *from = status.MPI_SOURCE;
    *tag = status.MPI_TAG;
    MPI_Get_count(&status, MPI_BYTE, &size);
    GByteArray *message = g_byte_array_set_size(g_byte_array_new(), (guint)size);
    MPI_Recv(message->data, size, MPI_BYTE, *from, *tag, ranks->peers, MPI_STATUS_IGNORE);
    return message;
}

// A message from another rank or a reply from this one's pool, or NULL after a short wait. Each
// look for a message takes a core from the pool, so looks grow rare while nothing comes. But a
// pause is only a part of the time since something did, or short tasks would wait longer than they
// run.
static GByteArray *await(TluRanks *ranks, guint64 microseconds, int *from, int *tag) {
    TluWorkers *pool = ranks->pool;
    GByteArray *message = pool ? pool->receive(pool, 0) : NULL;
    message = message ? message : poll_message(ranks, from, tag);
    guint64 pause = MIN(ranks->pause, ranks->sending->len ? SENDING_PAUSE : LONGEST_PAUSE);
    if (!message && pool)
        message = pool->receive(pool, MIN(pause, microseconds));
    else if (!message)
        g_usleep(pause);
    ranks->pause = message ? SHORTEST_PAUSE : pause + pause / 4 + 1;
    return message;
}

static void send_number(TluRanks *ranks, int to, int tag, int number) {
    send_message(ranks, to, tag,
                 g_byte_array_new_take(g_memdup2(&number, sizeof number), sizeof number));
}

static int take_number(GByteArray *message) {
    int number = *(const int *)message->data;
    g_byte_array_unref(message);
    return number;
}

static bool has_room(TluWorkers *workers) {
    TluRanks *ranks = (TluRanks *)workers;
    return ranks->room.length && ranks->sending->len < MAX_BACKLOG;
}

static void send_task(TluWorkers *workers, GByteArray *task) {
    TluRanks *ranks = (TluRanks *)workers;
    int rank = GPOINTER_TO_INT(g_queue_pop_head(&ranks->room));
    if (rank)
        send_message(ranks, rank, TAG_WORK, task);
    else
        ranks->pool->send(ranks->pool, task);
}

static void send_to(TluWorkers *workers, int rank, GByteArray *task) {
    TluRanks *ranks = (TluRanks *)workers;
    g_queue_remove(&ranks->room, GINT_TO_POINTER(rank));
    send_message(ranks, rank, TAG_WORK, task);
}

static GByteArray *receive_reply(TluWorkers *workers, guint64 microseconds) {
    TluRanks *ranks = (TluRanks *)workers;
    int from = 0, tag = TAG_WORK;
    GByteArray *message = await(ranks, microseconds, &from, &tag);
    if (message && tag == TAG_SIGNAL)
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
    Greeting own = {ranks->pool ? ranks->pool->census.threads : 0,
                    .status = error ? tlu_error_status(error) : TLU_PASS};
    g_strlcpy(own.message, error ? error->message : "", sizeof own.message);
    ranks->greetings = g_new0(Greeting, ranks->rank ? 1 : ranks->count);
    ranks->greetings[0] = own;
    if (ranks->sending)
        MPI_Gather(&own, sizeof own, MPI_BYTE, ranks->greetings, sizeof own, MPI_BYTE, 0,
                   ranks->peers);
}

TluRanks *tlu_ranks_start(char **argv, const TluTaskKind *kinds,
                          const volatile sig_atomic_t *caught) {
    TluRanks *ranks = g_new(TluRanks, 1);
    *ranks = (TluRanks){
        {has_room, send_task, receive_reply, kinds, .caught = caught, .send_to = send_to},
        .count = 1};
    TluLaunch launch = tlu_launch_claim(argv);
    if (launch == TLU_LAUNCHED) {
        int provided;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
        ranks->peers = tlu_launch_peers(argv + 1);
        MPI_Comm_rank(ranks->peers, &ranks->rank);
        MPI_Comm_size(ranks->peers, &ranks->count);
        ranks->sending = g_array_new(false, false, sizeof(Sending));
    }
    if (launch == TLU_STRANDED && g_strcmp0(g_getenv("SLURM_PROCID"), "0") != 0)
        ranks->rank = 1; // so that only the first of them prints the error
    greet(ranks, launch == TLU_STRANDED);
    return ranks;
}

bool tlu_ranks_is_leader(const TluRanks *ranks) {
    return ranks->rank == 0;
}

TluWorkers *tlu_ranks_workers(TluRanks *ranks, G_GNUC_UNUSED const char *output, GError **error) {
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
    for (bool has_told = false; ranks->sending;) {
        if (*ranks->workers.caught && !has_told) {
            send_number(ranks, 0, TAG_SIGNAL, *ranks->workers.caught);
            has_told = true;
        }
        int from = ranks->rank, tag = TAG_WORK;
        GByteArray *message = pool && !pool->has_room(pool) && !ranks->sending->len
                                  ? pool->receive(pool, BUSY_PAUSE)
                                  : await(ranks, BUSY_PAUSE, &from, &tag);
        ranks->pause = message ? SHORTEST_PAUSE : ranks->pause;
        if (message && tag == TAG_STOP)
            return take_number(message);
        if (message && from == ranks->rank)
            send_message(ranks, 0, TAG_WORK, message);
        else if (message && pool)
            pool->send(pool, message);
    }
    return (int)ranks->greetings->status; // it cannot reach the leader
}

void tlu_ranks_stop(TluRanks *ranks, int status) {
    for (int rank = 1; tlu_ranks_is_leader(ranks) && rank < ranks->count; rank++)
        send_number(ranks, rank, TAG_STOP, status);
    tlu_thread_pool_free(ranks->pool);
    if (ranks->sending) {
        for (free_sent(ranks); ranks->sending->len; free_sent(ranks))
            g_usleep(SHORTEST_PAUSE);
        g_array_unref(ranks->sending);
        MPI_Comm_free(&ranks->peers);
        MPI_Finalize();
    }
    g_queue_clear(&ranks->room);
    g_free(ranks->greetings);
    g_free(ranks);
}
