// Reads one artifact, checks its net and then its sites, and says what that has shown.
#include "check.h"

char location[1024];

// Zeroed, with one element to spare. Only what would pile up is ever freed.
void *allocate(int64_t count, size_t size) {
    sane(count >= 0 && (double)count * size < 0x1p35);
    void *memory = calloc(count + 1, size);
    expect(memory, "there is not enough memory");
    return memory;
}

int main(int argc, char **argv) {
    expect(argc == 2 && argv[1][0] != '-', "usage: tluforge-check OUT.h5");
    read_artifact(argv[1]);
    trust("that the net and its functions are the model's, and fit the model's registers");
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
