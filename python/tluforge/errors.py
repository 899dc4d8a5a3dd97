"""The errors that the package raises of its own."""

from collections.abc import Iterator
from contextlib import contextmanager


class BadInput(ValueError):
    """A file or an argument that cannot be used. The message says which, and why."""


class SystemFailure(OSError):
    """The program could not finish, as when the disk or the memory is full, or it was killed."""


@contextmanager
def blaming(what: object) -> Iterator[None]:
    """Puts a library's failure down to the file that it was given.

    NumPy, h5py, protobuf and onnxruntime share no narrower class of error.
    """
    try:
        yield
    except Exception as error:
        raise BadInput(f"{what}: {error}") from error
