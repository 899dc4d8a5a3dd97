// Most tables consist of a few hundred long runs. A general compressor would spend more time on
// them than all other work takes, so they are run-length encoded directly into the deflate format.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Writes a zlib stream (RFC 1950) and returns its size, or 0 if it would not fit in `room` bytes.
size_t tlu_deflate_runs(const uint8_t *data, uint32_t size, uint8_t *out, size_t room);
