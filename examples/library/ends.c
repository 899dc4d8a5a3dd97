// Compiles a model, and prints what the first cell of each site gives at the ends of its domain.
//
//     ends MODEL OUT.h5 [options of tluforge compile]
#include <inttypes.h>
#include <stdio.h>
#include <tluforge.h>

static TluforgeStatus print_ends(TluforgeArtifact *artifact, size_t number) {
    TluforgeSite site;
    int64_t lo[2], hi[2], first, last;
    TluforgeStatus status = tluforge_site_describe(artifact, number, &site);
    status = status ? status : tluforge_domain(artifact, number, 0, lo, hi);
    status = status ? status : tluforge_look_up(artifact, number, 0, lo, &first);
    status = status ? status : tluforge_look_up(artifact, number, 0, hi, &last);
    if (!status)
        printf("%s %" PRId64 " %" PRId64 "\n", site.name, first, last);
    return status;
}

int main(int argc, const char *const *argv) {
    if (argc < 3)
        return TLUFORGE_BAD_INPUT;
    TluforgeArtifact *artifact = NULL;
    TluforgeStatus status = tluforge_compile(argv[1], argv[2], argv + 3, NULL);
    status = status ? status : tluforge_open(argv[2], &artifact);
    for (size_t i = 0; !status && i < tluforge_site_count(artifact); i++)
        status = print_ends(artifact, i);
    if (status)
        fprintf(stderr, "%s\n", tluforge_message());
    tluforge_close(artifact);
    return (int)status;
}
