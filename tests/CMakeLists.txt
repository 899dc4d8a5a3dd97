enable_language(CXX)
find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit_tests shim/shim.cpp ${sources})
target_link_libraries(unit_tests PRIVATE tluforge_verify GTest::gtest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
