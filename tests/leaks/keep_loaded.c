// Linked into the sanitized programs. A leak can be laid at the door of one of Open MPI's plug-ins
// only if that is still loaded at exit.
#include <dlfcn.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int dlclose(void *library) {
    (void)library;
    return 0;
}

// Otherwise the search for leaks can crash on the thread-local data of a library that was loaded
// late, as oneDNN is. The sanitizer only guesses how large that data is.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "intercept_tls_get_addr=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
