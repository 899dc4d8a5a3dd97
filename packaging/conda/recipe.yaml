# For rattler-build, in a checkout: rattler-build build --recipe packaging/conda
package:
  name: tluforge
  version: 0.1.0

source:
  path: ../..

build:
  script:
    - cmake -B build-conda -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_INSTALL_LIBDIR=lib -DPython3_EXECUTABLE=$PYTHON
    - cmake --build build-conda --parallel $CPU_COUNT
    - cmake --install build-conda
    - $PYTHON -m pip install --no-deps --no-build-isolation ./python

requirements:
  build:
    - c-compiler
    - cxx-compiler
    - cmake >=3.21
    - ninja
    - pkg-config
  host:
    - flatbuffers
    - glib >=2.72
    - gmp
    - hdf5
    - jansson
    - libdeflate
    - libzip
    - mpfr
    - onednn * omp*
    - onnx
    - onnxruntime
    - openmpi
    - openssl
    - pip
    - protobuf-c
    - python >=3.10
    - setuptools
    - sleef
    - yaml
  run:
    - ${{ pin_compatible("onednn", upper_bound="x") }}
    - ${{ pin_compatible("protobuf-c", upper_bound="x") }}
    - ${{ pin_compatible("jansson", upper_bound="x") }}
    - ${{ pin_compatible("sleef", upper_bound="x") }}
    - libgomp
    - h5py >=3
    - numpy >=1.24
    - onnx >=1.14
    - onnxruntime >=1.16
    - python

tests:
  - files:
      source:
        - examples/digits/digits.onnx
        - tests/installs/main-job
    script:
      - tests/installs/main-job examples/digits/digits.onnx mpirun tluforge
      - python -c 'import tluforge; assert tluforge.compile("examples/digits/digits.onnx").exact'

about:
  summary: Checks the lookup tables and rescales of a quantized neural network on every input
  license: MIT
  license_file: LICENSE
