#include "cli/text.h"

// A longer name ends its line, so that it can be copied whole and the columns stay close.
enum { MAX_NAME_WIDTH = 48, MAX_COLUMNS = 16 };

static char *printable(const char *raw) {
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
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *text = printable(raw);
    va_end(arguments);
    fprintf(stream, "%s\n", text);
}

struct TluGrid {
    GPtrArray *texts;
    guint columns;
    int widths[MAX_COLUMNS];
    bool is_right[MAX_COLUMNS];
};

TluGrid *tlu_grid_new(const char *headings) {
    g_auto(GStrv) names = g_strsplit(headings, "|", MAX_COLUMNS);
    TluGrid *grid = g_new(TluGrid, 1);
    *grid = (TluGrid){g_ptr_array_new_with_free_func(g_free), .columns = g_strv_length(names)};
    for (guint i = 0; i < grid->columns; i++) {
        grid->is_right[i] = names[i][0] == '>';
        tlu_grid_add(grid, names[i] + grid->is_right[i]);
    }
    return grid;
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += 1 + g_unichar_iswide(g_utf8_get_char(text)) -
                 g_unichar_iszerowidth(g_utf8_get_char(text));
    return width;
}

void tlu_grid_add_all(TluGrid *grid, const char *const *texts) {
    for (; *texts; texts++) {
        char *text = printable(*texts);
        guint column = grid->texts->len % grid->columns;
        bool is_name = !grid->is_right[column] && column + 1 < grid->columns;
        if (!is_name || width_of(text) <= MAX_NAME_WIDTH)
            grid->widths[column] = MAX(grid->widths[column], width_of(text));
        g_ptr_array_add(grid->texts, text);
    }
}

void tlu_grid_print(TluGrid *grid) {
    int start = 0; // of the column
    for (guint i = 0; i < grid->texts->len; i++) {
        const char *text = grid->texts->pdata[i];
        guint column = i % grid->columns;
        bool is_right = grid->is_right[column], is_last = column + 1 == grid->columns;
        if (width_of(text) > grid->widths[column]) {
            printf("%s\n%*s", text, start, "");
            text = "";
        }
        int padding = grid->widths[column] - width_of(text);
        printf("%*s%s%*s%s", is_right ? padding : 0, "", text, is_right || is_last ? 0 : padding,
               "", is_last ? "\n" : "  ");
        start = is_last ? 0 : start + grid->widths[column] + 2;
    }
    g_ptr_array_unref(grid->texts);
    g_free(grid);
}
