#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/text.h"

#define BAR_INTERVAL 0.1
#define FIRST_LOG_INTERVAL 2.0 // it grows with the run, so that a night's log stays short
#define LAST_LOG_INTERVAL 300.0

void tlu_meter_clear(TluMeter *meter) {
    if (meter->is_drawn)
        fputs("\r\033[K", stderr);
    meter->is_drawn = false;
}

static void draw_bar(TluMeter *meter, const char *activity, double fraction, const char *figures) {
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = (window.ws_col ? window.ws_col : 80) - 1;
    int width = CLAMP(columns - 52, 0, 40);
    g_autofree char *filled = g_strnfill((gsize)(fraction * width), '#');
    g_autofree char *line = g_strdup_printf("%s [%-*s] %s", activity, width, filled, figures);
    fprintf(stderr, "\r%.*s\033[K", columns, line);
    meter->is_drawn = true;
}

static void show(TluMeter *meter, const char *activity, uint64_t done, uint64_t total,
                 double elapsed) {
    double fraction = (double)done / (double)total, rate = (double)done / elapsed;
    g_autoptr(GString) figures = g_string_new(NULL);
    g_string_printf(figures, "%d%%", (int)(100 * fraction));
    if (done)
        g_string_append_printf(figures, ", %s points/s, %s left", tlu_amount(rate).text,
                               tlu_duration((double)(total - done) / rate).text);
    if (meter->is_terminal)
        draw_bar(meter, activity, fraction, figures->str);
    else
        tlu_print(stderr, "%s: %s", activity, figures->str);
}

static double interval_after(const TluMeter *meter, double elapsed) {
    return meter->is_terminal ? BAR_INTERVAL
                              : CLAMP(elapsed / 4, FIRST_LOG_INTERVAL, LAST_LOG_INTERVAL);
}

static void report(TluProgress *progress, const char *activity, uint64_t done, uint64_t total) {
    TluMeter *meter = (TluMeter *)progress;
    double elapsed = tlu_now() - meter->started;
    if (done == total && !meter->is_terminal && !meter->is_finished) {
        tlu_print(stderr, "%s: %s in %s", activity, tlu_count_of(total, "point").text,
                  tlu_duration(elapsed).text);
        meter->is_finished = true;
    } else if (done < total && elapsed >= meter->shown + interval_after(meter, meter->shown)) {
        show(meter, activity, done, total, elapsed);
        meter->shown = elapsed;
    }
}

TluMeter tlu_meter(void) {
    bool is_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return (TluMeter){{report}, .is_terminal = is_terminal, .started = tlu_now()};
}
