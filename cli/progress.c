#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/text.h"
#include "driver/words.h"
#include "src/base/clock.h"

#define BAR_INTERVAL 0.1
#define FIRST_LOG_INTERVAL 2.0 // it grows with the run, so that a night's log stays short
#define LAST_LOG_INTERVAL 300.0

static struct Meter {
    TluWords activity;
    bool is_terminal, is_drawn, is_finished;
    double started, shown; // the second counts from the first
} meter;

void tlu_meter_clear(void) {
    if (meter.is_drawn)
        fputs("\r\033[K", stderr);
    meter.is_drawn = false;
}

static void draw_bar(double fraction, const char *figures) {
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = (window.ws_col ? window.ws_col : 80) - 1;
    int width = CLAMP(columns - 52, 0, 40);
    g_autofree char *filled = g_strnfill((gsize)(fraction * width), '#');
    g_autofree char *line =
        g_strdup_printf("%s [%-*s] %s", meter.activity.text, width, filled, figures);
    fprintf(stderr, "\r%.*s\033[K", columns, line);
    meter.is_drawn = true;
}

static void show(uint64_t done, uint64_t total, double elapsed) {
    double fraction = (double)done / (double)total, rate = (double)done / elapsed;
    TluWords figures = tlu_words("%d%%", (int)(100 * fraction));
    if (done)
        figures = tlu_words("%s, %s %ss/s, %s left", figures.text, tlu_amount(rate).text,
                            tlu_meter.unit, tlu_duration((double)(total - done) / rate).text);
    if (meter.is_terminal)
        draw_bar(fraction, figures.text);
    else
        tlu_print(stderr, "%s: %s", meter.activity.text, figures.text);
    meter.shown = elapsed;
}

static void report(G_GNUC_UNUSED TluProgress *progress, const char *activity, uint64_t done,
                   uint64_t total) {
    if (!g_str_equal(activity, meter.activity.text)) {
        tlu_meter_clear();
        bool is_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
        meter = (struct Meter){tlu_words("%s", activity), is_terminal, .started = tlu_now()};
    }
    double elapsed = tlu_now() - meter.started;
    double interval = meter.is_terminal
                          ? BAR_INTERVAL
                          : CLAMP(meter.shown / 4, FIRST_LOG_INTERVAL, LAST_LOG_INTERVAL);
    if (done == total && !meter.is_terminal && !meter.is_finished)
        tlu_print(stderr, "%s: %s in %s", activity, tlu_count_of(total, tlu_meter.unit).text,
                  tlu_duration(elapsed).text);
    else if (done < total && elapsed >= meter.shown + interval)
        show(done, total, elapsed);
    meter.is_finished = done == total;
}

TluProgress tlu_meter = {report, "point"};
