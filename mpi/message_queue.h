// Messages of any size between ranks, without blocking: a blocked MPI call would burn a core, and
// two ranks that send to each other at once would wait for ever.
#pragma once

#include <glib.h>
#include <mpi.h>
#include <stdbool.h>

typedef struct TluPost TluPost;

TluPost *tlu_post_new(MPI_Comm peers);

// Waits until all that was sent has left. Accepts NULL.
void tlu_post_free(TluPost *post);

// Takes the message over.
void tlu_post_send(TluPost *post, int to, int tag, GByteArray *message);

// A message that has arrived, or NULL.
GByteArray *tlu_post_receive(TluPost *post, int *from, int *tag);

// How many messages had not left when one was last looked for.
unsigned tlu_post_backlog(const TluPost *post);
