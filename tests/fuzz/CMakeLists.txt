# Any compiler builds the targets' code, so that it keeps up. Only Clang links it to libFuzzer.
add_library(fuzzing STATIC fuzz.c)
target_link_libraries(fuzzing PUBLIC tluforge_cli HDF5::HDF5)
foreach(target model tflite artifact spool settings)
  add_library(fuzzing_${target} OBJECT ${target}.c)
  target_link_libraries(fuzzing_${target} PUBLIC fuzzing)
  if(TLUFORGE_FUZZ)
    add_executable(fuzz_${target})
    target_link_libraries(fuzz_${target} PRIVATE fuzzing_${target} -fsanitize=fuzzer)
  endif()
endforeach()
target_link_options(fuzzing_artifact INTERFACE -Wl,--wrap=tlu_artifact_open_intact
                    -Wl,--wrap=tlu_artifact_is_intact)
