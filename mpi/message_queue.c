#include "mpi/message_queue.h"

typedef struct {
    MPI_Request request;
    GByteArray *message;
} Parcel;

struct TluPost {
    MPI_Comm peers;
    GArray *parcels;
};

TluPost *tlu_post_new(MPI_Comm peers) {
    TluPost *post = g_new(TluPost, 1);
    post->peers = peers;
    post->parcels = g_array_new(false, false, sizeof(Parcel));
    return post;
}

static void forget_sent(TluPost *post) {
    for (guint i = post->parcels->len; i-- > 0;) {
        Parcel *parcel = &g_array_index(post->parcels, Parcel, i);
        int has_left = 0;
        MPI_Test(&parcel->request, &has_left, MPI_STATUS_IGNORE);
        if (has_left) {
            g_byte_array_unref(parcel->message);
            g_array_remove_index_fast(post->parcels, i);
        }
    }
}

void tlu_post_free(TluPost *post) {
    if (!post)
        return;
    for (forget_sent(post); post->parcels->len; forget_sent(post))
        g_usleep(100);
    g_array_unref(post->parcels);
    g_free(post);
}

// Units and replies are bounded far below the 2 GiB that a count can express.
void tlu_post_send(TluPost *post, int to, int tag, GByteArray *message) {
    g_array_append_vals(post->parcels, &(Parcel){MPI_REQUEST_NULL, message}, 1);
    MPI_Isend(message->data, (int)message->len, MPI_BYTE, to, tag, post->peers,
              &g_array_index(post->parcels, Parcel, post->parcels->len - 1).request);
}

GByteArray *tlu_post_receive(TluPost *post, int *from, int *tag) {
    MPI_Status status;
    int has_arrived = 0, size = 0;
    forget_sent(post);
    // A probe looks before it makes progress, so the first may miss what is already there.
    for (int attempt = 0; attempt < 2 && !has_arrived; attempt++)
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, post->peers, &has_arrived, &status);
    if (!has_arrived)
        return NULL;
    *from = status.MPI_SOURCE;
    *tag = status.MPI_TAG;
    MPI_Get_count(&status, MPI_BYTE, &size);
    GByteArray *message = g_byte_array_set_size(g_byte_array_new(), (guint)size);
    MPI_Recv(message->data, size, MPI_BYTE, *from, *tag, post->peers, MPI_STATUS_IGNORE);
    return message;
}

unsigned tlu_post_backlog(const TluPost *post) {
    return post->parcels->len;
}
