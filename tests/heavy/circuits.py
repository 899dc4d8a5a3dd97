"""Drives the real ezkl, offline."""

import json
import re

import ezkl
import numpy as np
import onnx
from harness import executed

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
    defaults = {"input_scale": scale, "param_scale": scale, "param_visibility": "fixed"}
    for key, value in (defaults | others).items():
        setattr(arguments, key, value)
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
        """`x` is the only input, or a dict of them all."""
        path = self.folder / "input.json"
        inputs = x.values() if isinstance(x, dict) else [x]
        path.write_text(json.dumps({"input_data": [np.ravel(it).tolist() for it in inputs]}))
        return str(path)

    def witnessed(self, x):
        """The integers of each output in ezkl's witness."""
        assert ezkl.compile_circuit(self.model, self.compiled, self.settings)
        outputs = ezkl.gen_witness(self.data(x), self.compiled, self.witness)["outputs"]
        numbers = [[int.from_bytes(bytes.fromhex(it), "little") for it in each] for each in outputs]
        return [
            np.array([it - FIELD if it > FIELD // 2 else it for it in each]) for each in numbers
        ]

    def outputs(self, x):
        return self.witnessed(x)[0]

    def read(self):
        return json.loads(self.settings.read_text())

    def hold_to(self, artifact, samples):
        """On each sample, the witness must be what `run` gives, and its mock proof must pass."""
        settings = self.read()
        lo, hi = settings["run_args"]["lookup_range"]
        for sample, ours in zip(samples, executed(artifact, self.model, samples), strict=True):
            theirs = zip(self.witnessed(sample), settings["model_output_scales"], strict=True)
            for (integers, scale), expected in zip(theirs, ours, strict=True):
                found = (integers / 2**scale).astype(np.float32)
                np.testing.assert_array_equal(found, np.float32(expected).ravel())
            witness = json.loads(self.witness.read_text())
            assert min(lo, 0) <= witness["min_lookup_inputs"] and witness[
                "max_lookup_inputs"
            ] <= max(hi, 0)
            assert ezkl.mock(self.witness, self.compiled)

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
