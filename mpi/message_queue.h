// Messages of any size between ranks, without blocking: a blocked MPI call would burn a core, and
// two ranks that send to each other at once would wait for ever.
#pragma once

#include <glib.h>
#include <mpi.h>
#include <stdbool.h>

typedef struct TluMessageQueue TluMessageQueue;

TluMessageQueue *tlu_message_queue_new(MPI_Comm peers);

// Waits until all that was sent has left. Accepts NULL.
void tlu_message_queue_free(TluMessageQueue *queue);

// Takes the message over.
void tlu_message_queue_send(TluMessageQueue *queue, int to, int tag, GByteArray *message);

// A message that has arrived, or NULL.
GByteArray *tlu_message_queue_receive(TluMessageQueue *queue, int *from, int *tag);

// How many messages had not left when one was last looked for.
unsigned tlu_message_queue_backlog(const TluMessageQueue *queue);
