cmake_minimum_required(VERSION 3.21)
project(tluforge VERSION 0.1.0 LANGUAGES C CXX)

option(TLUFORGE_TESTS "Build the tests and the benchmarks' baselines" OFF)
option(TLUFORGE_WERROR "Make warnings errors" OFF)
option(TLUFORGE_SANITIZE "Build under ASan and UBSan" OFF)
option(TLUFORGE_FUZZ "Build the libFuzzer targets, which needs Clang" OFF)
set(TLUFORGE_MPI ON CACHE STRING "Whether the program uses MPI: ON, OFF, or AUTO if it is found")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The layers go into the shared library too, which shows nothing of them.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

include(cmake/Flags.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Kernels.cmake)
include(cmake/Embed.cmake)

# One library a layer, each linking only to those below it.
function(tluforge_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/(machine|main)\\.c$")
  add_library(tluforge_${name} STATIC ${sources})
  target_link_libraries(tluforge_${name} ${ARGN})
endfunction()

tluforge_layer(src PUBLIC tluforge_common
               PRIVATE OpenSSL::Crypto OpenMP::OpenMP_C PkgConfig::MPFR PkgConfig::DEFLATE
                       PkgConfig::SLEEF dnnl_headers)
tluforge_add_kernels(tluforge_src)
set_property(SOURCE src/exec/gemm.c PROPERTY COMPILE_DEFINITIONS TLU_DNNL_PATH="${dnnl_path}")
tluforge_layer(verify PUBLIC tluforge_src PkgConfig::GMP PRIVATE OpenMP::OpenMP_C PkgConfig::MPFR)
tluforge_layer(io PUBLIC tluforge_verify PkgConfig::JANSSON onnx_messages
               PRIVATE HDF5::HDF5 PkgConfig::DEFLATE PkgConfig::YAML PkgConfig::ZIP)
target_sources(tluforge_io PRIVATE io/tflite/flat.cpp ${generated}/schema_generated.h)
target_include_directories(tluforge_io SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
set_property(SOURCE io/tflite/flat.cpp PROPERTY COMPILE_OPTIONS -fno-exceptions -fno-rtti -fno-threadsafe-statics)
add_dependencies(tluforge_io tflite_schema)
tluforge_layer(backends PUBLIC tluforge_io)
tluforge_layer(driver PUBLIC tluforge_backends PRIVATE PkgConfig::MPFR)
tluforge_layer(cli PUBLIC tluforge_driver)

function(tluforge_program name has_mpi)
  add_executable(${name} cli/main.c mpi/launcher.c)
  target_link_libraries(${name} PRIVATE tluforge_cli)
  if(has_mpi)
    target_sources(${name} PRIVATE mpi/peers.c mpi/ranks.c)
    target_link_libraries(${name} PRIVATE MPI::MPI_C)
  else()
    target_sources(${name} PRIVATE mpi/alone.c)
  endif()
endfunction()
tluforge_program(tluforge "${MPI_C_FOUND}")

# The checker is worth having only while it shares nothing with the rest.
file(GLOB sources CONFIGURE_DEPENDS checker/*.c)
add_executable(tluforge-check ${sources})
target_link_libraries(tluforge-check PRIVATE HDF5::HDF5 PkgConfig::MPFR m)

file(GLOB sources CONFIGURE_DEPENDS lib/*.c)
add_library(libtluforge SHARED ${sources})
target_link_libraries(libtluforge PRIVATE tluforge_driver PkgConfig::MPFR)
# GCC shows a function that has clones, whatever its visibility.
target_link_options(libtluforge PRIVATE LINKER:--exclude-libs,ALL)
include(cmake/Install.cmake)

if(TLUFORGE_TESTS)
  enable_testing()
  tluforge_program(tluforge-alone OFF) # as a wheel has it
  add_subdirectory(tests)
  add_executable(ends examples/library/ends.c)
  target_include_directories(ends PRIVATE lib)
  target_link_libraries(ends PRIVATE libtluforge)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_executable(fused_loop bench/fused_loop.c)
    target_compile_options(fused_loop PRIVATE -mavx512f -mavx512dq -mpopcnt)
  endif()
endif()
