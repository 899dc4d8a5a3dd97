#include "cli/text.h"

#include <inttypes.h>
#include <string.h>

// A longer name gets a line of its own, so that it can be copied whole and the columns stay near.
enum { MAX_COLUMN_WIDTH = 48 };

static G_GNUC_PRINTF(1, 2) TluWords words(const char *format, ...) {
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
        groups = words(",%03" PRIu64 "%s", count % 1000, groups.text);
    return words("%" PRIu64 "%s", count, groups.text);
}

TluWords tlu_count_of(uint64_t count, const char *noun) {
    return words("%s %s%s", tlu_count(count).text, noun, count == 1 ? "" : "s");
}

TluWords tlu_amount(double amount) {
    static const char *const PREFIXES[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; amount >= 999.5 && prefix + 1 < G_N_ELEMENTS(PREFIXES); prefix++)
        amount /= 1000;
    return words("%.3g%s", amount, PREFIXES[prefix]);
}

TluWords tlu_share(uint64_t part, uint64_t whole) {
    double percent = 100 * (double)part / (double)MAX(whole, 1);
    TluWords words = {"0"};
    if (part)
        g_snprintf(words.text, sizeof words.text, "%s%.2f%%", percent < 0.01 ? "<" : "",
                   MAX(percent, 0.01));
    return words;
}

TluWords tlu_bytes(uint64_t bytes) {
    TluWords amount = tlu_amount((double)bytes);
    int digits = (int)strspn(amount.text, "0123456789.");
    return words("%.*s %sB", digits, amount.text, amount.text + digits);
}

TluWords tlu_duration(double seconds) {
    if (seconds < 100)
        return words("%.*f s", seconds < 1 ? 2 : seconds < 10, seconds);
    if (seconds < 6000)
        return words("%.0f min", seconds / 60);
    return seconds < 2e5 ? words("%.1f h", seconds / 3600) : words("%.3g days", seconds / 86400);
}

static char *printable(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

static char *printable(const char *format, va_list arguments) {
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    GString *text = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at))
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            g_string_append_printf(text, "\\x%02x", g_utf8_get_char(at));
        else
            g_string_append_unichar(text, g_utf8_get_char(at));
    return g_string_free(text, false);
}

void tlu_print(FILE *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = printable(format, arguments);
    va_end(arguments);
    fprintf(stream, "%s\n", text);
}

struct TluGrid {
    TluArena *arena;
    const char *alignment;
    size_t columns;
    int *widths;
    GArray *texts;
};

TluGrid *tlu_grid_new(TluArena *arena, const char *alignment) {
    TluGrid grid = {arena, alignment, strlen(alignment), tlu_new(arena, int, strlen(alignment)),
                    tlu_arena_array(arena, sizeof(char *))};
    return tlu_arena_copy(arena, &grid, 1, sizeof grid);
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += 1 + g_unichar_iswide(g_utf8_get_char(text)) -
                 g_unichar_iszerowidth(g_utf8_get_char(text));
    return width;
}

void tlu_grid_add(TluGrid *grid, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = tlu_arena_adopt(grid->arena, printable(format, arguments), g_free);
    va_end(arguments);
    int *width = &grid->widths[grid->texts->len % grid->columns];
    *width = width_of(text) > MAX_COLUMN_WIDTH && width == grid->widths
                 ? *width
                 : MAX(*width, width_of(text));
    g_array_append_val(grid->texts, text);
}

void tlu_grid_print(const TluGrid *grid, FILE *stream) {
    for (guint i = 0; i < grid->texts->len; i++) {
        const char *text = g_array_index(grid->texts, char *, i);
        size_t column = i % grid->columns;
        bool is_right = grid->alignment[column] == 'r', is_last = column + 1 == grid->columns;
        if (width_of(text) > grid->widths[column]) {
            fprintf(stream, "%s\n", text);
            text = "";
        }
        int padding = grid->widths[column] - width_of(text);
        fprintf(stream, "%*s%s%*s%s", is_right ? padding : 0, "", text,
                is_right || is_last ? 0 : padding, "", is_last ? "\n" : "  ");
    }
}
