enable_language(CXX)
find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit_tests shim/shim.cpp ${sources})
target_link_libraries(unit_tests PRIVATE tluforge_verify PkgConfig::DEFLATE GTest::gtest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

add_subdirectory(fuzz)

# Each file under these folders is one test, labelled with its folder. They run the program itself,
# bare and under mpirun.
# Tests run side by side, so a thread that spins while it waits takes a core from another.
set(environment TLUFORGE=$<TARGET_FILE:tluforge> OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1)
if(TLUFORGE_SANITIZE)
  target_sources(tluforge PRIVATE leaks/keep_loaded.c)
  # A leak gets a status that no test expects.
  list(APPEND environment LSAN_OPTIONS=exitcode=23 "CFLAGS=-fsanitize=address,undefined")
endif()
# The later folders have the longer tests, which start first so that the cores finish together.
set(cost 0)
foreach(label python shared heavy concrete)
  math(EXPR cost "${cost} + 1")
  set(venv ${PROJECT_SOURCE_DIR}/.venv)
  if(label STREQUAL concrete)
    string(APPEND venv /concrete)
  endif()
  file(GLOB scripts CONFIGURE_DEPENDS ${label}/test_*.py)
  foreach(script ${scripts})
    cmake_path(GET script STEM name)
    add_test(NAME ${label}.${name}
             COMMAND ${venv}/bin/python -m pytest -q -p no:cacheprovider ${script})
    set_tests_properties(${label}.${name} PROPERTIES LABELS ${label} COST ${cost}
                                                     ENVIRONMENT "${environment}")
  endforeach()
endforeach()
