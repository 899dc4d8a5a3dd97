// The bytes of tasks and replies. All ranks run one program on one kind of machine, so structures
// travel as they lie in memory, each aligned so that it can be read in place.
#pragma once

#include <string.h>

#include "src/base/error.h"

enum { TLU_WIRE_ALIGNMENT = 8 };

static inline size_t tlu_wire_room(size_t size) {
    return (size + TLU_WIRE_ALIGNMENT - 1) / TLU_WIRE_ALIGNMENT * TLU_WIRE_ALIGNMENT;
}

static inline void tlu_wire_put(GByteArray *message, const void *data, size_t size) {
    static const uint8_t PADDING[TLU_WIRE_ALIGNMENT] = {0};
    if (size)
        g_byte_array_append(message, data, (guint)size);
    if (size % TLU_WIRE_ALIGNMENT)
        g_byte_array_append(message, PADDING, (guint)(tlu_wire_room(size) - size));
}

static inline void tlu_wire_put_text(GByteArray *message, const char *text) {
    tlu_wire_put(message, text, strlen(text) + 1);
}

typedef struct {
    const uint8_t *next, *end;
} TluReader;

static inline TluReader tlu_wire_open(const GByteArray *message) {
    const uint8_t *data = message->len ? message->data : (const uint8_t *)""; // it may be NULL
    return (TluReader){data, data + message->len};
}

static inline bool tlu_wire_has_more(const TluReader *reader) {
    return reader->next < reader->end;
}

// Returns the next `size` bytes, or NULL if the message is too short, as a damaged one may be.
static inline const void *tlu_wire_skip(TluReader *reader, size_t size) {
    if (tlu_wire_room(size) > (size_t)(reader->end - reader->next))
        return NULL;
    const void *data = reader->next;
    reader->next += tlu_wire_room(size);
    return data;
}

#define tlu_wire_get(reader, Type, count)                                                          \
    ((const Type *)tlu_wire_skip(reader, (count) * sizeof(Type)))

static inline const char *tlu_wire_get_text(TluReader *reader) {
    return tlu_wire_skip(reader, strlen((const char *)reader->next) + 1);
}
