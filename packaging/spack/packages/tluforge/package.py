"""In a checkout: spack repo add packaging/spack && spack dev-build tluforge@0.1.0"""

from spack.package import CMakePackage, depends_on, license, variant, version


class Tluforge(CMakePackage):  # type: ignore[misc]
    """Checks the lookup tables and rescales of a quantized neural network on every input."""

    has_code = False  # it is built from a checkout

    license("MIT")
    version("0.1.0")
    variant("mpi", default=True, description="Share one job among the nodes of a cluster")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.21:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("flatbuffers", type="build")
    depends_on("onnx", type="build")

    depends_on("mpi", when="+mpi")
    depends_on("hdf5@1.10.3:")
    depends_on("hdf5~mpi", when="~mpi")
    depends_on("glib@2.72:")
    depends_on("gmp")
    depends_on("jansson")
    depends_on("libdeflate")
    depends_on("libyaml")
    depends_on("libzip@1.6:")
    depends_on("mpfr")
    depends_on("onednn cpu_runtime=omp")
    depends_on("openssl")
    depends_on("protobuf-c")
    depends_on("sleef")

    def cmake_args(self) -> list[str]:
        return [self.define_from_variant("TLUFORGE_MPI", "mpi")]
