#include "io/hdf5/stream.h"

#include <string.h>

enum { BUFFER_BYTES = 1 << 18 };

static hid_t create_dataset(hid_t file, const char *path, hid_t type, hsize_t count) {
    g_auto(TluHandle) space = H5Screate_simple(1, &count, NULL),
                      creation = tlu_hdf5_timeless(H5P_DATASET_CREATE);
    return H5Dcreate2(file, path, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
}

static TluHandle select_part(hid_t dataset, hsize_t first, hsize_t count) {
    hid_t space = H5Dget_space(dataset);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &count, NULL);
    return space;
}

TluStream tlu_stream_open(hid_t file, const char *path, hid_t type, hsize_t count) {
    return (TluStream){create_dataset(file, path, type, count), type, .buffer = g_byte_array_new()};
}

static void flush(TluStream *self) {
    hsize_t count = self->buffer->len / H5Tget_size(self->type);
    g_auto(TluHandle) memory = H5Screate_simple(1, &count, NULL),
                      part = select_part(self->dataset, self->written, count);
    self->has_failed |= count && H5Dwrite(self->dataset, self->type, memory, part, H5P_DEFAULT,
                                          self->buffer->data) < 0;
    self->written += count;
    g_byte_array_set_size(self->buffer, 0);
}

void *tlu_stream_room(TluStream *stream, size_t bytes) {
    if (stream->buffer->len >= BUFFER_BYTES)
        flush(stream);
    guint used = stream->buffer->len;
    return g_byte_array_set_size(stream->buffer, used + (guint)bytes)->data + used;
}

void tlu_stream_add(TluStream *stream, const void *data, size_t bytes) {
    if (bytes)
        memcpy(tlu_stream_room(stream, bytes), data, bytes);
}

bool tlu_stream_close(TluStream *stream) {
    flush(stream);
    g_byte_array_unref(stream->buffer);
    return H5Dclose(stream->dataset) >= 0 && !stream->has_failed;
}

bool tlu_stream_read(hid_t dataset, hid_t type, hsize_t first, hsize_t count, void *numbers) {
    g_auto(TluHandle) memory = H5Screate_simple(1, &count, NULL),
                      part = select_part(dataset, first, count);
    return H5Dread(dataset, type, memory, part, H5P_DEFAULT, numbers) >= 0;
}
