// The tables that `witness` prints.
#include "cli/tables.h"
#include "cli/text.h"

static TluWords number_of(const json_t *number) {
    return json_is_integer(number) ? tlu_words("%" JSON_INTEGER_FORMAT, json_integer_value(number))
                                   : tlu_words("%.6g", json_number_value(number));
}

static TluWords pair_in(const json_t *row, const char *key) {
    const json_t *lo = tlu_json_item(row, key, 0), *hi = tlu_json_item(row, key, 1);
    return json_is_number(lo) && json_is_number(hi)
               ? tlu_words("%s..%s", number_of(lo).text, number_of(hi).text)
               : tlu_words("-");
}

static double width_in(const json_t *row, const char *key) {
    return json_number_value(tlu_json_item(row, key, 1)) -
           json_number_value(tlu_json_item(row, key, 0));
}

static void print_extremes(const json_t *rows, bool has_samples) {
    TluGrid *grid = tlu_grid_new(has_samples ? "site|tensor|>sampled|>reached|>proved|>share"
                                             : "site|tensor|>reached|>proved|>share");
    const json_t *row;
    for (size_t i = 0; (row = json_array_get(rows, i)); i++) {
        bool has_share =
            json_is_array(json_object_get(row, "reached")) && width_in(row, "proved") > 0;
        tlu_grid_add(grid, tlu_json_word(row, "site"), tlu_json_word(row, "tensor"));
        if (has_samples)
            tlu_grid_add(grid, pair_in(row, "sampled").text);
        tlu_grid_add(
            grid, pair_in(row, "reached").text, pair_in(row, "proved").text,
            has_share
                ? tlu_words("%.3g%%", 100 * width_in(row, "reached") / width_in(row, "proved")).text
                : "-");
    }
    tlu_grid_print(grid);
    putchar('\n');
}

static void print_ranges(const json_t *rows, const json_t *broken) {
    TluGrid *grid = tlu_grid_new("tensor|>range|>reached|>proved|result|file");
    const json_t *row;
    for (size_t i = 0, next = 0; (row = json_array_get(rows, i)); i++)
        if (!tlu_json_says(row, "status", "not searched"))
            tlu_grid_add(grid, tlu_json_word(row, "tensor"), pair_in(row, "range").text,
                         pair_in(row, "reached").text, pair_in(row, "proved").text,
                         tlu_json_word(row, "status"),
                         tlu_json_says(row, "status", "broken")
                             ? tlu_json_word(json_array_get(broken, next++), "file")
                             : "");
    tlu_grid_print(grid);
    putchar('\n');
}

static void print_failure(const json_t *row) {
    const json_t *reached = json_object_get(row, "reached");
    g_autoptr(GString) line = g_string_new(tlu_json_word(row, "status"));
    if (tlu_json_says(row, "status", "not searched"))
        g_string_append(line, ", since no tensor that the net can compute shows it");
    else
        g_string_append_printf(line, ": %s", tlu_json_word(row, "file"));
    if (json_is_number(reached))
        g_string_append_printf(line, " reaches %s; at that end, the first value that fails is %s",
                               number_of(reached).text,
                               number_of(json_object_get(row, "fails_from")).text);
    else if (tlu_json_says(row, "status", "not reached"))
        g_string_append_printf(line, " comes within %s of it",
                               number_of(json_object_get(row, "distance")).text);
    tlu_print(stdout, "'%s': %s", tlu_json_word(row, "node"), tlu_json_word(row, "reason"));
    tlu_print(stdout, "  %s", line->str);
}

void tlu_print_witnesses(const TluDriver *driver) {
    const TluOptions *options = driver->options;
    const json_t *document = driver->document, *apart = json_object_get(document, "disagreement"),
                 *row;
    if (tlu_json_count(document, "witnesses") && !tlu_is_given(options, "ranges") &&
        !options->seeks_disagreement)
        print_extremes(json_object_get(document, "witnesses"), options->start);
    if (tlu_json_count(document, "ranges"))
        print_ranges(json_object_get(document, "ranges"), json_object_get(document, "broken"));
    for (size_t i = 0; (row = tlu_json_item(document, "failures", i)); i++)
        print_failure(row);
    if (tlu_json_says(apart, "status", "confirmed"))
        tlu_print(stdout, "On %s, the top-1 of '%s' is %s with the tables, and %s without them.",
                  tlu_json_word(apart, "file"), tlu_json_word(apart, "tensor"),
                  number_of(json_object_get(apart, "got")).text,
                  number_of(json_object_get(apart, "expected")).text);
}
