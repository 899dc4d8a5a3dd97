# What scripts/wheel needs, beside environment.yml. The sysroot sets the oldest glibc that can run the wheel.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - auditwheel
  - ninja
  - patchelf
  - python-build
  - scikit-build-core
  - sysroot_linux-64=2.28
  - wheel
