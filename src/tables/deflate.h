// Most tables are a few hundred long runs. A general compressor spends longer searching them than
// everything else takes, so they are written straight out as runs, in the same format.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Writes a zlib stream (RFC 1950) and returns its size, or 0 if it would not fit in `room` bytes.
size_t tlu_deflate_runs(const uint8_t *data, uint32_t size, uint8_t *out, size_t room);
