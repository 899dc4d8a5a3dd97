# A table must be the same on every machine, so a * b + c is never fused behind the code's back.
# Nothing reads errno or the exception flags, and saying so changes no value.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd
                    -Wall -Wextra -Wshadow -Wformat=2
                    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>)

if(TLUFORGE_WERROR)
  add_compile_options(-Werror)
endif()

if(TLUFORGE_SANITIZE)
  # -g1 keeps the lines that a report shows, and compiles faster than -g.
  add_compile_options(-g1 -fsanitize=address,undefined,float-cast-overflow
                      -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # At a fixed address, a program need not relocate the sanitizers' 300,000 pointers at each start.
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
endif()

# Clang does not define the macro by which GCC tells of ASan.
if(TLUFORGE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__)
  # Under the fuzzer's counters, a sound job on arrays of more than 16 MiB would pass for a hang.
  add_compile_definitions(TLU_MAX_ARRAY_BYTES=16777216UL)
endif()
