#include "src/kernel/kernel.h"

extern const TluKernel tlu_kernel_scalar, tlu_kernel_avx2, tlu_kernel_avx512, tlu_kernel_neon;

const TluKernel *tlu_kernel_at(size_t index) {
    const TluKernel *usable[3];
    size_t count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        usable[count++] = &tlu_kernel_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &tlu_kernel_avx2;
#elif defined(__aarch64__)
    usable[count++] = &tlu_kernel_neon; // Linux's ABI for 64-bit Arm requires NEON
#endif
    usable[count++] = &tlu_kernel_scalar;
    return index < count ? usable[index] : NULL;
}

const TluKernel *tlu_kernel_select(const char *name, GError **error) {
    g_autoptr(GString) choices = g_string_new(NULL);
    const TluKernel *kernel;
    for (size_t i = 0; (kernel = tlu_kernel_at(i)); i++) {
        if (!name || !*name || g_ascii_strcasecmp(name, kernel->name) == 0)
            return kernel;
        g_string_append_printf(choices, "%s%s", i ? ", " : "", kernel->name);
    }
    return tlu_error_set(error, TLU_BAD_INPUT,
                         "TLUFORGE_ISA is '%s', but this processor runs only: %s", name,
                         choices->str);
}
