#include "driver/words.h"

#include <inttypes.h>
#include <string.h>

TluWords tlu_words(const char *format, ...) {
    TluWords result;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

TluWords tlu_count(uint64_t count) {
    TluWords groups = {""};
    for (; count >= 1000; count /= 1000)
        groups = tlu_words(",%03" PRIu64 "%s", count % 1000, groups.text);
    return tlu_words("%" PRIu64 "%s", count, groups.text);
}

TluWords tlu_count_of(uint64_t count, const char *noun) {
    return tlu_words("%s %s%s", tlu_count(count).text, noun, count == 1 ? "" : "s");
}

TluWords tlu_amount(double amount) {
    static const char *const PREFIXES[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; amount >= 999.5 && prefix + 1 < G_N_ELEMENTS(PREFIXES); prefix++)
        amount /= 1000;
    return tlu_words("%.3g%s", amount, PREFIXES[prefix]);
}

TluWords tlu_share(uint64_t part, uint64_t whole) {
    double percent = 100 * (double)part / (double)MAX(whole, 1);
    return part ? tlu_words("%s%.2f%%", percent < 0.01 ? "<" : "", MAX(percent, 0.01))
                : tlu_words("0");
}

TluWords tlu_bytes(uint64_t bytes) {
    TluWords amount = tlu_amount((double)bytes);
    int digits = (int)strspn(amount.text, "0123456789.");
    return tlu_words("%.*s %sB", digits, amount.text, amount.text + digits);
}

TluWords tlu_duration(double seconds) {
    if (seconds < 100)
        return tlu_words("%.*f s", seconds < 1 ? 2 : seconds < 10, seconds);
    if (seconds < 6000)
        return tlu_words("%.0f min", seconds / 60);
    return seconds < 2e5 ? tlu_words("%.1f h", seconds / 3600)
                         : tlu_words("%.3g days", seconds / 86400);
}

TluWords tlu_span(TluRange range) {
    return tlu_words("%" PRId64 "..%" PRId64, range.lo, range.hi);
}
