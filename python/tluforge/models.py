"""What a model's file says of itself, without its external data."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from .artifact import StrPath
from .errors import BadInput, blaming
from .program import find_program, run_program


def read_graph(model: StrPath) -> onnx.GraphProto:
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
