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

void trust(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("Trusted: %s", location);
    vprintf(format, arguments);
    va_end(arguments);
}

// Zeroed, with one element to spare. Only what would pile up is ever freed.
void *allocate(int64_t count, size_t size) {
    sane(count >= 0 && (double)count * size < 0x1p35);
    void *memory = calloc(count + 1, size);
    if (!memory)
        stop(UNUSABLE, "there is not enough memory");
    return memory;
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-')
        stop(UNUSABLE, "usage: tluforge-check OUT.h5, after `tluforge compile --with-weights`");
    read_artifact(argv[1]);
    trust("that the net and its functions are the model's, and fit the model's registers.\n");
    check_net();
    double error = check_sites();
    for (int64_t i = 0; i < file.premises.count; i++)
        printf("Assumed: %s\n", file.premises.at[i]);
    for (int64_t i = 0; i < file.skipped.count; i++)
        printf("Not covered: the skipped node '%s'.\n", file.skipped.at[i]);
    if (file.settings.at->allow_undefined)
        puts("Not covered: inputs at which a function is undefined.");
    printf("CONFIRMED: every domain, and all %ld cells of %ld sites. No error is above %.0f.\n",
           file.cells.count, file.sites.count, error);
    _Exit(fflush(stdout) ? UNUSABLE : CONFIRMED);
}
