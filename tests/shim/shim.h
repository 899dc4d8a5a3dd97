// Lets tests written in C run under GoogleTest.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

void shim_register(const char *suite, const char *name, const char *file, int line,
                   void (*body)(void));

// Fails the running test, with this message, unless `holds`. Returns `holds`.
bool shim_check(bool holds, const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

bool shim_check_equal(double got, double expected, const char *text, const char *file, int line);

// Whether the running test has failed, so that a property test can stop at its first bad seed.
bool shim_failed(void);

#ifdef __cplusplus
}
#else

#define TEST(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void register_##suite##_##name(void) {                     \
        shim_register(#suite, #name, __FILE__, __LINE__, suite##_##name);                          \
    }                                                                                              \
    static void suite##_##name(void)

#define EXPECT_THAT(condition, ...) shim_check(condition, __FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) EXPECT_THAT(condition, "expected %s", #condition)

// For numbers that a double holds. NaN equals NaN.
#define EXPECT_EQ(got, expected)                                                                   \
    shim_check_equal((double)(got), (double)(expected), #got, __FILE__, __LINE__)

#endif
