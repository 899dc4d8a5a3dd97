// The values of options. Each fails in the name of its option.
#pragma once

#include "cli/options.h"

bool tlu_parse_number(const char *option, const char *text, int64_t least, int64_t most,
                      int64_t *number, GError **error);
bool tlu_parse_bits(const char *option, const char *text, int least, int most, int *bits,
                    GError **error);

// The choice's place, or -1.
int tlu_parse_choice(const char *option, const char *text, const char *const *choices,
                     GError **error);

bool tlu_parse_keep_bits(const char *text, TluIndexOptions *index, GError **error);

// Each adds to the options.
bool tlu_parse_target(TluOptions *options, const char *text, GError **error);
bool tlu_parse_dimension(TluOptions *options, const char *text, GError **error);
bool tlu_parse_range(TluOptions *options, const char *text, GError **error);
bool tlu_parse_shard(TluOptions *options, const char *text, GError **error);
