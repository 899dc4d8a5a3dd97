find_package(PkgConfig REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(OpenMP REQUIRED COMPONENTS C)
if(TLUFORGE_MPI STREQUAL AUTO)
  find_package(MPI COMPONENTS C)
elseif(TLUFORGE_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
endif()
find_package(HDF5 1.10.3 REQUIRED COMPONENTS C)
# A parallel HDF5's header includes MPI's, though only its serial calls are used here.
if(HDF5_IS_PARALLEL)
  target_link_libraries(HDF5::HDF5 INTERFACE MPI::MPI_C)
endif()
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.72)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET gmp)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip>=1.6)

# oneDNN is not linked. `run` loads it, so that no other command waits for that or needs the memory.
find_path(DNNL_INCLUDE_DIR dnnl.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
file(REAL_PATH ${DNNL_LIBRARY} dnnl_path)
add_library(dnnl_headers INTERFACE)
target_include_directories(dnnl_headers SYSTEM INTERFACE ${DNNL_INCLUDE_DIR})
target_link_libraries(dnnl_headers INTERFACE ${CMAKE_DL_LIBS})

add_library(tluforge_common INTERFACE)
target_include_directories(tluforge_common INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(tluforge_common INTERFACE TLU_VERSION="${PROJECT_VERSION}")
target_link_libraries(tluforge_common INTERFACE PkgConfig::GLIB m)

# ONNX's messages, generated from the schema that ONNX installs with its headers or for Python.
find_program(PROTOC_C NAMES protoc-c protoc NAMES_PER_DIR REQUIRED)
find_package(Python3 QUIET)
find_path(ONNX_PROTO_DIR onnx.proto HINTS ${Python3_SITEARCH} PATH_SUFFIXES onnx include/onnx REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${ONNX_PROTO_DIR} --c_out=${generated} onnx.proto
  DEPENDS ${ONNX_PROTO_DIR}/onnx.proto)
add_library(onnx_messages STATIC ${generated}/onnx.pb-c.c)
target_include_directories(onnx_messages SYSTEM PUBLIC ${generated})
target_link_libraries(onnx_messages PUBLIC PkgConfig::PROTOBUF_C)

# The readers of TFLite's tables, generated from this project's own schema. They are all in headers.
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
add_custom_command(
  OUTPUT ${generated}/schema_generated.h
  COMMAND ${FLATC} --cpp --reflect-names -o ${generated} ${PROJECT_SOURCE_DIR}/io/tflite/schema.fbs
  DEPENDS io/tflite/schema.fbs)
add_custom_target(tflite_schema DEPENDS ${generated}/schema_generated.h)
