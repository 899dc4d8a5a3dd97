"""Drives the real ezkl, offline."""

import json
import re

import ezkl
import numpy as np
import onnx

FIELD = 21888242871839275222246405745257275088548364400416034343698204186575808495617  # of BN254


def for_ezkl(graph, *outputs):
    """The model with the version and the typed outputs that ezkl's reader needs."""
    model = graph.model(*outputs)
    model.ir_version = 8
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return onnx.shape_inference.infer_shapes(model)


def run_args(scale, **others):
    arguments = ezkl.PyRunArgs()
    for key, value in {"input_scale": scale, "param_scale": scale, **others}.items():
        setattr(arguments, key, value)
    arguments.param_visibility = "fixed"
    return arguments


class Circuit:
    """The network.onnx and settings.json in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.model, self.settings = folder / "network.onnx", folder / "settings.json"
        self.compiled, self.witness = folder / "network.ezkl", folder / "witness.json"

    @classmethod
    def new(cls, model, folder, scale, **others):
        circuit = cls(folder)
        onnx.save(model, circuit.model)
        assert ezkl.gen_settings(circuit.model, circuit.settings, run_args(scale, **others))
        return circuit

    def data(self, x):
        path = self.folder / "input.json"
        path.write_text(json.dumps({"input_data": [np.ravel(x).tolist()]}))
        return str(path)

    def outputs(self, x):
        """The integers of the first output in ezkl's witness."""
        assert ezkl.compile_circuit(self.model, self.compiled, self.settings)
        elements = ezkl.gen_witness(self.data(x), self.compiled, self.witness)["outputs"][0]
        numbers = [int.from_bytes(bytes.fromhex(it), "little") for it in elements]
        return np.array([it - FIELD if it > FIELD // 2 else it for it in numbers])

    def proves(self, x):
        try:
            self.outputs(x)
            return ezkl.mock(self.witness, self.compiled)
        except RuntimeError:
            return False


def node_table(path, arguments):
    """The rows of ezkl's own listing of its nodes."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", ezkl.table(path, arguments))
    rows = [[it.strip() for it in line.split("│")[1:-1]] for line in text.splitlines()]
    headings, *rows = filter(None, rows)
    return [dict(zip(headings, it, strict=True)) for it in rows]
