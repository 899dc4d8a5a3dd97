#include "tests/shim/shim.h"

#include <array>
#include <cmath>
#include <cstdarg>
#include <cstdio>

#include <gtest/gtest.h>

namespace {

class CTest : public testing::Test {
  public:
    explicit CTest(void (*body)()) : body_(body) {
    }
    void TestBody() override {
        body_();
    }

  private:
    void (*body_)();
};

} // namespace

void shim_register(const char *suite, const char *name, const char *file, int line,
                   void (*body)()) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): GoogleTest owns the factory
    testing::RegisterTest(suite, name, nullptr, nullptr, file, line,
                          [body]() -> testing::Test * { return new CTest(body); });
}

bool shim_check(bool holds, const char *file, int line, const char *format, ...) {
    if (holds)
        return true;
    std::array<char, 4096> message{};
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(message.data(), message.size(), format, arguments);
    va_end(arguments);
    ADD_FAILURE_AT(file, line) << message.data();
    return false;
}

bool shim_check_equal(double got, double expected, const char *text, const char *file, int line) {
    return shim_check(got == expected || (std::isnan(got) && std::isnan(expected)), file, line,
                      "%s is %.17g, not %.17g", text, got, expected);
}

bool shim_failed() {
    return testing::Test::HasFailure();
}

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
