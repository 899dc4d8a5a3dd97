#include "check.h"

#include <stdarg.h>

static char location[1024];

void locate(const char *kind, int64_t number, const char *name) {
    snprintf(location, sizeof location, "%s %ld '%.900s': ", kind, number, name);
}

void stop(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "tluforge-check: %s%s", status == REFUSED ? "REFUSED: " : "", location);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _Exit(status);
}

// Zeroed, with one element to spare. Only what would pile up is ever freed.
void *allocate(int64_t count, size_t size) {
    sane(count >= 0 && (double)count * size < 0x1p35);
    void *memory = calloc(count + 1, size);
    if (!memory)
        stop(UNUSABLE, "there is not enough memory");
    return memory;
}

static void mention(int64_t count, const char *what) {
    if (count)
        printf("Trusted: %s (%ld).\n", what, count);
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-')
        stop(UNUSABLE, "usage: tluforge-check OUT.h5, after `tluforge compile --with-weights`");
    read_artifact(argv[1]);
    check_net();
    double error = 0, points = 0;
    for (int64_t i = 0; i < file.sites.count; i++)
        error = fmax(error, check_site(i)), points += file.results.at[i].points;
    puts("Trusted: that the net and its functions are the model's, and fit the model's registers.");
    mention(trust.drifts, "the drift of the sites that end a subnet");
    mention(trust.stated_ranges, "the ranges that are stated for results of opaque nodes");
    mention(trust.batch_axes, "that the size of the inputs' batch axes changes no bound");
    mention(trust.assumptions, "what the `assume` nodes say");
    for (int64_t i = 0; i < file.premises.count; i++)
        printf("Assumed: %s\n", file.premises.at[i]);
    if (file.skipped.count)
        printf("Not covered: skipped nodes (%ld), such as '%s'.\n", file.skipped.count,
               *file.skipped.at);
    if (file.settings.at->allow_undefined)
        puts("Not covered: inputs at which a function is undefined.");
    printf("CONFIRMED: every site (%ld), on all %.0f points of domains that follow from the "
           "weights. No error is above %.0f.\n",
           file.sites.count, points, error);
    _Exit(fflush(stdout) ? UNUSABLE : CONFIRMED);
}
