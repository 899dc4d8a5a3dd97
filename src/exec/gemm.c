// Without VNNI, oneDNN multiplies bytes with pmaddubsw, which adds two neighbouring products in an
// int16 and saturates. A left operand of 7 bits keeps such a pair within 2 * 127 * 128 = 32,512.
// All later additions are in int32, where TLU_GEMM_TERMS keeps them exact. No scale or offset is
// ever passed, since the library may apply those in floating point.
//
// On Arm, oneDNN 2.6 rounds every sum to float32. Plain loops stand in for a library like that.
#include "src/exec/gemm.h"

#include <dlfcn.h>
#include <dnnl.h>
#include <string.h>

#include "src/base/memory.h"

#define LIBRARY "libdnnl.so." G_STRINGIFY(DNNL_VERSION_MAJOR)

enum { LIBRARY_BYTES = 128 << 20 }; // with the code that it generates, which cannot fail softly

static __typeof__(dnnl_gemm_u8s8s32) *gemm; // NULL once it has proved inexact

// Multiplies one line, whose terms are `step` apart, by all of the right operand's. Either way, the
// inner loop reads neighbouring bytes of that operand, so that it is vectorised.
static void multiply_line(const uint8_t *line, int64_t step, TluBytes right,
                          int32_t *restrict sums) {
    const int8_t *bytes = (const int8_t *)right.bytes;
    memset(sums, 0, (size_t)right.lines * sizeof *sums);
    for (int64_t n = 0; right.is_along && n < right.lines; n++)
        for (int64_t k = 0; k < right.terms; k++)
            sums[n] += line[k * step] * bytes[n * right.stride + k];
    for (int64_t k = 0; !right.is_along && k < right.terms; k++)
        for (int64_t n = 0; n < right.lines; n++)
            sums[n] += line[k * step] * bytes[k * right.stride + n];
}

static void multiply_plainly(TluBytes left, TluBytes right, int32_t *sums, int64_t stride) {
    for (int64_t m = 0; m < left.lines; m++)
        if (left.is_along)
            multiply_line(left.bytes + m * left.stride, 1, right, sums + m * stride);
        else
            multiply_line(left.bytes + m, left.stride, right, sums + m * stride);
}

bool tlu_gemm(TluBytes left, TluBytes right, int32_t *sums, int64_t stride, GError **error) {
    static const int32_t NO_OFFSET = 0;
    if (!gemm) {
        multiply_plainly(left, right, sums, stride);
        return true;
    }
    dnnl_status_t status =
        gemm(left.is_along ? 'N' : 'T', right.is_along ? 'T' : 'N', 'F', left.lines, right.lines,
             left.terms, 1, left.bytes, left.stride, 0, (const int8_t *)right.bytes, right.stride,
             0, 0, sums, stride, &NO_OFFSET);
    if (status == dnnl_out_of_memory)
        return tlu_system_error(error, TLU_OUT_OF_MEMORY);
    return status == dnnl_success ||
           tlu_system_error(error, "oneDNN failed with the status %d", status);
}

static bool has_vnni(dnnl_cpu_isa_t isa) {
    return (isa & dnnl_cpu_isa_avx512_core_vnni) == dnnl_cpu_isa_avx512_core_vnni ||
           (isa & dnnl_cpu_isa_avx2_vnni) == dnnl_cpu_isa_avx2_vnni;
}

// Tries the worst operands, on a matrix and on a vector at either side, since those have kernels of
// their own. The sums are odd and above 2^24, so that a detour through float32 shows too.
static bool is_exact(int bits) {
    enum { LINES = 17, TERMS = 1101 };
    uint8_t left[LINES * TERMS], right[LINES * TERMS];
    int32_t sums[LINES * LINES], most = (1 << bits) - 1;
    memset(left, most, sizeof left);
    for (int i = 0; i < LINES * TERMS; i++)
        right[i] = i % TERMS ? 0x80 : 1;
    for (int shape = 0; shape < 3; shape++) {
        TluBytes a = {left, shape == 1 ? 1 : LINES, TERMS, true, TERMS};
        TluBytes b = {right, shape == 2 ? 1 : LINES, TERMS, true, TERMS};
        if (!tlu_gemm(a, b, sums, b.lines, NULL))
            return false;
        for (int i = 0; i < a.lines * b.lines; i++)
            if (sums[i] != most * (1 - 128 * (TERMS - 1)))
                return false;
    }
    return true;
}

static bool load(int *bits, GError **error) {
    if (!tlu_memory_has_room(LIBRARY_BYTES))
        return tlu_system_error(error, TLU_OUT_OF_MEMORY);
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    library = library ? library : dlopen(TLU_DNNL_PATH, RTLD_LAZY); // where the build found it
    __typeof__(dnnl_get_effective_cpu_isa) *get_isa =
        library ? dlsym(library, "dnnl_get_effective_cpu_isa") : NULL;
    gemm = get_isa ? dlsym(library, "dnnl_gemm_u8s8s32") : NULL;
    if (!gemm)
        return tlu_system_error(error, "cannot load oneDNN, so install it: %s", dlerror());
    *bits = has_vnni(get_isa()) && is_exact(8) ? 8 : is_exact(7) ? 7 : 0;
    if (!*bits) {
        gemm = NULL;
        *bits = 8;
    }
    return true;
}

int tlu_gemm_load(GError **error) {
    static GMutex lock;
    static int bits;
    g_mutex_lock(&lock);
    int found = bits || load(&bits, error) ? bits : 0;
    g_mutex_unlock(&lock);
    return found;
}
