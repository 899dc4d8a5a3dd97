# All that the build needs, for a machine where you are not root. See docs/installing.md.
name: tluforge
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - c-compiler
  - cxx-compiler
  - cmake >=3.21
  - make
  - pkg-config
  - openmpi
  - hdf5
  - glib >=2.72
  - gmp
  - jansson
  - libdeflate
  - libzip
  - flatbuffers
  - mpfr
  - onednn=*=omp*
  - onnx
  - openssl
  - protobuf-c
  - sleef
  - yaml
