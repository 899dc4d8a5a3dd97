/* tluforge as a library: compile and verify a model's sites, and look values up in an artifact.
 *
 * Nothing here prints, exits or starts MPI. Work runs on OpenMP threads, as OMP_NUM_THREADS allows.
 * HDF5 is not safe to share, so call from one thread at a time. Under a cap on memory, a call that
 * runs out returns TLUFORGE_SYSTEM; to that end it may fork a child, as docs/apis.md explains.
 */
#ifndef TLUFORGE_H
#define TLUFORGE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TLUFORGE_API __attribute__((visibility("default")))

/* These are the program's exit statuses too. */
typedef enum {
    TLUFORGE_PASS = 0,
    TLUFORGE_FAIL = 1, /* the verdict */
    TLUFORGE_BAD_INPUT = 2,
    TLUFORGE_SYSTEM = 3
} TluforgeStatus;

TLUFORGE_API const char *tluforge_version(void);

/* Says why this thread's last call did not return TLUFORGE_PASS. It is valid until the next call.
 */
TLUFORGE_API const char *tluforge_message(void);

/* `options` are the words of a command line, such as {"--keep-bits", "8", NULL}, or NULL for none.
 * Unless `report` is NULL it gets the JSON document that --json prints, with its "warnings", or
 * NULL after an error. The caller frees that with free(). On TLUFORGE_FAIL the artifact is still
 * written. */
TLUFORGE_API TluforgeStatus tluforge_compile(const char *model, const char *artifact,
                                             const char *const *options, char **report);
TLUFORGE_API TluforgeStatus tluforge_verify(const char *artifact, const char *const *options,
                                            char **report);

typedef struct TluforgeArtifact TluforgeArtifact;

/* Sets `*artifact`, and returns the verdict that it records. After an error it is NULL. */
TLUFORGE_API TluforgeStatus tluforge_open(const char *path, TluforgeArtifact **artifact);

/* Accepts NULL. */
TLUFORGE_API void tluforge_close(TluforgeArtifact *artifact);

/* Its texts belong to the artifact. */
typedef struct {
    const char *name;
    size_t cells, inputs; /* one input or two */
    const char *tensors[2];
    uint64_t max_error;
} TluforgeSite;

/* Sites are numbered from 0, in graph order. There may be none. */
TLUFORGE_API size_t tluforge_site_count(const TluforgeArtifact *artifact);
TLUFORGE_API TluforgeStatus tluforge_site_find(const TluforgeArtifact *artifact, const char *name,
                                               size_t *site);
TLUFORGE_API TluforgeStatus tluforge_site_describe(const TluforgeArtifact *artifact, size_t site,
                                                   TluforgeSite *description);

/* The inputs that were verified, from `lo[k]` to `hi[k]` for each input k. */
TLUFORGE_API TluforgeStatus tluforge_domain(const TluforgeArtifact *artifact, size_t site,
                                            size_t cell, int64_t *lo, int64_t *hi);

/* What the cell's table, form or rebase gives; under approximate rounding, at the lower index. An
 * input outside the domain is TLUFORGE_BAD_INPUT, unless the site clamps it. A site's tables, or a
 * cell's form, are read at the first look-up, and then kept. */
TLUFORGE_API TluforgeStatus tluforge_look_up(TluforgeArtifact *artifact, size_t site, size_t cell,
                                             const int64_t *inputs, int64_t *result);

#ifdef __cplusplus
}
#endif

#endif
