"""What a model's file says of itself, without its external data."""

import tempfile
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from .artifact import StrPath
from .errors import BadInput, blaming
from .program import find_program, run_program

STATE_KEY = "tluforge.state:"  # in a model's metadata, before the name of an input that is state


def is_tflite(model: StrPath) -> bool:
    with blaming(model), Path(model).open("rb") as file:
        start = file.read(8)
    return start[4:] == b"TFL3" and start[2:4] != b"\x12\x04"  # or else it is a producer's name


def _translated(model: StrPath) -> onnx.GraphProto:
    """A TFLite model as the program reads it. Its state is no input, since `run` supplies that."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        run_program("edit", Path(model).absolute(), "-o", path, "--simplify", "--if-present")
        proto = onnx.load(path, load_external_data=False)
    graph: onnx.GraphProto = proto.graph
    keys = {it.key for it in proto.metadata_props}
    for it in [it for it in graph.input if STATE_KEY + it.name in keys]:
        graph.input.remove(it)
    return graph


def read_graph(model: StrPath) -> onnx.GraphProto:
    if is_tflite(model):
        return _translated(model)
    with blaming(model):
        contents = Path(model).read_bytes()
    try:
        graph: onnx.GraphProto = onnx.load_from_string(contents).graph
    except DecodeError:
        graph = onnx.GraphProto()
    if graph.input:
        return graph
    if find_program():
        run_program("plan", Path(model).absolute())  # it knows other kinds of file by name
    raise BadInput(f"{model}: it is no ONNX model, or it has no input")


def external_files(model: StrPath) -> set[Path]:
    graph = read_graph(model)
    tensors = [*graph.initializer, *(it.t for node in graph.node for it in node.attribute)]
    entries = (it for tensor in tensors for it in tensor.external_data)
    return {Path(model).parent / it.value for it in entries if it.key == "location"}
