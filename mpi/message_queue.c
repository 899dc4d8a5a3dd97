#include "mpi/message_queue.h"

typedef struct {
    MPI_Request request;
    GByteArray *message;
} Parcel;

struct TluMessageQueue {
    MPI_Comm peers;
    GArray *parcels;
};

TluMessageQueue *tlu_message_queue_new(MPI_Comm peers) {
    TluMessageQueue *queue = g_new(TluMessageQueue, 1);
    queue->peers = peers;
    queue->parcels = g_array_new(false, false, sizeof(Parcel));
    return queue;
}

static void forget_sent(TluMessageQueue *queue) {
    for (guint i = queue->parcels->len; i-- > 0;) {
        Parcel *parcel = &g_array_index(queue->parcels, Parcel, i);
        int has_left = 0;
        MPI_Test(&parcel->request, &has_left, MPI_STATUS_IGNORE);
        if (has_left) {
            g_byte_array_unref(parcel->message);
            g_array_remove_index_fast(queue->parcels, i);
        }
    }
}

void tlu_message_queue_free(TluMessageQueue *queue) {
    if (!queue)
        return;
    for (forget_sent(queue); queue->parcels->len; forget_sent(queue))
        g_usleep(100);
    g_array_unref(queue->parcels);
    g_free(queue);
}

// Units and replies are bounded far below the 2 GiB that a count can express.
void tlu_message_queue_send(TluMessageQueue *queue, int to, int tag, GByteArray *message) {
    g_array_append_vals(queue->parcels, &(Parcel){MPI_REQUEST_NULL, message}, 1);
    MPI_Isend(message->data, (int)message->len, MPI_BYTE, to, tag, queue->peers,
              &g_array_index(queue->parcels, Parcel, queue->parcels->len - 1).request);
}

GByteArray *tlu_message_queue_receive(TluMessageQueue *queue, int *from, int *tag) {
    MPI_Status status;
    int has_arrived = 0, size = 0;
    forget_sent(queue);
    // A probe looks before it makes progress, so the first may miss what is already there.
    for (int attempt = 0; attempt < 2 && !has_arrived; attempt++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, queue->peers, &has_arrived, &status);
    if (!has_arrived)
        return NULL;
    *from = status.MPI_SOURCE;
    *tag = status.MPI_TAG;
    MPI_Get_count(&status, MPI_BYTE, &size);
    GByteArray *message = g_byte_array_set_size(g_byte_array_new(), (guint)size);
    MPI_Recv(message->data, size, MPI_BYTE, *from, *tag, queue->peers, MPI_STATUS_IGNORE);
    return message;
}

unsigned tlu_message_queue_backlog(const TluMessageQueue *queue) {
    return queue->parcels->len;
}
