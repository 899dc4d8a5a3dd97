// Linked into the sanitized program. A leak can be laid at the door of one of Open MPI's plug-ins
// only if that is still loaded at exit.
#include <dlfcn.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int dlclose(void *library) {
    (void)library;
    return 0;
}
