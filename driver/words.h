// Numbers as people read them.
#pragma once

#include "src/tables/index.h"

// It is returned by value, so that several can stand in one printf.
typedef struct {
    char text[48];
} TluWords;

TluWords tlu_words(const char *format, ...) G_GNUC_PRINTF(1, 2);
TluWords tlu_count(uint64_t count);                      // 1,234,567
TluWords tlu_count_of(uint64_t count, const char *noun); // 1 site, 2 sites
TluWords tlu_amount(double amount);                      // 1.23M
TluWords tlu_share(uint64_t part, uint64_t whole);       // 0, <0.01%, 12.34%
TluWords tlu_bytes(uint64_t bytes);                      // 1.2 MB
TluWords tlu_duration(double seconds);                   // 0.42 s, 3 min, 2.5 h
TluWords tlu_span(TluRange range);                       // -128..127
