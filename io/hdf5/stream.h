// A dataset that is one long list of numbers or rows, and is written a piece at a time. Most pieces
// are a few dozen bytes, so a chunk or a write for each would be mostly overhead.
#pragma once

#include "io/hdf5/handle.h"

typedef struct {
    hid_t dataset, type;
    hsize_t written; // numbers, without those that wait in the buffer
    GByteArray *buffer;
    bool has_failed;
} TluStream;

TluStream tlu_stream_open(hid_t file, const char *path, hid_t type, hsize_t count);
void tlu_stream_add(TluStream *stream, const void *data, size_t bytes);

// Returns where to put that many bytes, before the next call.
void *tlu_stream_room(TluStream *stream, size_t bytes);

// Returns whether everything was written.
bool tlu_stream_close(TluStream *stream);

bool tlu_stream_read(hid_t dataset, hid_t type, hsize_t first, hsize_t count, void *numbers);
