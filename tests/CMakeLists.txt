find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit_tests shim/shim.cpp ${sources})
target_link_libraries(unit_tests PRIVATE tluforge_backends PkgConfig::DEFLATE GTest::gtest)
# Tests run side by side, so a thread that spins while it waits takes a core from another.
set(environment OMP_WAIT_POLICY=passive)
# The tests of the highest cost start first, so that the cores finish together.
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS unit COST 2 ENVIRONMENT ${environment})

add_subdirectory(fuzz)

# Each file under these folders is one test, labelled with its folder. They run the program itself,
# bare and under mpirun.
list(APPEND environment TLUFORGE=$<TARGET_FILE:tluforge> OPENBLAS_NUM_THREADS=1
     PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
if(TLUFORGE_SANITIZE)
  target_sources(tluforge PRIVATE leaks/keep_loaded.c)
  target_sources(unit_tests PRIVATE leaks/keep_loaded.c)
  # A leak gets a status that no test expects.
  list(APPEND environment LSAN_OPTIONS=exitcode=23 "CFLAGS=-fsanitize=address,undefined")
endif()
set(cost 1)
foreach(label python shared heavy concrete concrete_ml)
  set(venv ${PROJECT_SOURCE_DIR}/.venv)
  if(label MATCHES concrete)
    string(APPEND venv /${label})
  endif()
  file(GLOB scripts CONFIGURE_DEPENDS ${label}/test_*.py)
  foreach(script ${scripts})
    cmake_path(GET script STEM name)
    add_test(NAME ${label}.${name}
             COMMAND ${venv}/bin/python -m pytest -q -p no:cacheprovider ${script})
    set_tests_properties(${label}.${name} PROPERTIES LABELS ${label} COST ${cost}
                                                     ENVIRONMENT "${environment}")
  endforeach()
  math(EXPR cost "${cost} + 2")
endforeach()

# `scripts/test --quick` leaves these out.
set(slow
    python.test_artifact python.test_checker_planted python.test_companion python.test_export
    python.test_ezkl_export python.test_fixed python.test_forms python.test_header_mem
    python.test_normalizers python.test_planted python.test_ranks python.test_reading
    python.test_resume python.test_run python.test_subnets python.test_sweep
    python.test_transformers python.test_witness_graphs shared.test_auto shared.test_checker_corpus
    shared.test_corpus shared.test_dialects shared.test_exact shared.test_running
    shared.test_witnesses)
set_property(TEST ${slow} APPEND PROPERTY LABELS slow)
set_tests_properties(${slow} PROPERTIES COST 4)
# This is the longest of all, and keeps two cores busy.
set_tests_properties(heavy.test_networks PROPERTIES COST 9 PROCESSORS 2)
