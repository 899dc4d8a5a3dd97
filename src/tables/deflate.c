// Writes one block in RFC 1951's fixed codes. A run is one literal byte, then copies at distance 1.
#include "src/tables/deflate.h"

#include <libdeflate.h>
#include <string.h>

#include "src/tables/table.h"

enum { SHORTEST_COPY = 3, LONGEST_COPY = 258, END_OF_BLOCK = 256, TRAILER_BYTES = 16 };

// A string of bits, with the first in the lowest position.
typedef struct {
    uint32_t bits, count;
} Code;

typedef struct {
    Code symbols[END_OF_BLOCK + 1];
    Code copies[LONGEST_COPY + 1]; // by length; each ends in five zero bits for the distance
} Codes;

// Unlike the rest of the stream, Huffman codes are written highest bit first.
static Code fixed_code(uint32_t symbol) {
    Code code = symbol < 144   ? (Code){0x30 + symbol, 8}
                : symbol < 256 ? (Code){0x190 + symbol - 144, 9}
                : symbol < 280 ? (Code){symbol - 256, 7}
                               : (Code){0xc0 + symbol - 280, 8};
    Code reversed = {0, code.count};
    for (uint32_t bit = 0; bit < code.count; bit++)
        reversed.bits = reversed.bits << 1 | (code.bits >> bit & 1);
    return reversed;
}

static Code copy_code(uint32_t length) {
    uint32_t excess = length - SHORTEST_COPY;
    uint32_t extra = excess < 8 || length == LONGEST_COPY ? 0 : g_bit_storage(excess) - 3;
    Code code = fixed_code(length == LONGEST_COPY ? 285 : 257 + 4 * extra + (excess >> extra));
    return (Code){code.bits | (excess & ((1U << extra) - 1)) << code.count, code.count + extra + 5};
}

static void *make_codes(G_GNUC_UNUSED void *nothing) {
    static Codes codes;
    for (uint32_t symbol = 0; symbol <= END_OF_BLOCK; symbol++)
        codes.symbols[symbol] = fixed_code(symbol);
    for (uint32_t length = SHORTEST_COPY; length <= LONGEST_COPY; length++)
        codes.copies[length] = copy_code(length);
    return &codes;
}

typedef struct {
    uint8_t *next;
    uint64_t bits; // fewer than eight between calls, and already stored at `next`
    uint32_t count;
} Stream;

static inline void put(Stream *stream, Code code) {
    stream->bits |= (uint64_t)code.bits << stream->count;
    stream->count += code.count;
    memcpy(stream->next, &stream->bits, sizeof stream->bits);
    stream->next += stream->count / 8;
    stream->bits >>= stream->count & ~7U;
    stream->count %= 8;
}

size_t tlu_deflate_runs(const uint8_t *data, uint32_t size, uint8_t *out, size_t room) {
    static GOnce once = G_ONCE_INIT;
    const Codes *codes = g_once(&once, make_codes, NULL);
    if (room < 2 * TRAILER_BYTES)
        return 0;
    Stream stream = {out, 0, 0};
    put(&stream, (Code){0x0178 | 3 << 16, 19}); // the headers of zlib and of a final fixed block
    for (uint32_t at = 0, run_end = 0, length; at < size; at += length) {
        if (stream.next > out + room - TRAILER_BYTES)
            return 0;
        length = MIN(run_end - at, LONGEST_COPY);
        if (at == run_end)
            run_end = (uint32_t)tlu_bytes_repeat(data, at, size - 1, 1) + 1;
        put(&stream, length < SHORTEST_COPY ? codes->symbols[data[at]] : codes->copies[length]);
        length = length < SHORTEST_COPY ? 1 : length;
    }
    put(&stream, codes->symbols[END_OF_BLOCK]);
    stream.next += stream.count > 0;
    uint32_t checksum = GUINT32_TO_BE(libdeflate_adler32(1, data, size));
    memcpy(stream.next, &checksum, sizeof checksum);
    return (size_t)(stream.next - out) + sizeof checksum;
}
