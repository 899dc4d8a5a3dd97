"""Real exporters' QDQ models, against onnxruntime."""

import numpy as np
import onnx
import pytest
from extremes import confirm_ends
from harness import SHARED, read_sites, report
from runtime import NOT_ELEMENTWISE, Runtime, check_artifact

MODELS = sorted((SHARED / "corpus" / "qdq").glob("*.onnx")) if SHARED else []


@pytest.fixture(scope="module", params=MODELS or [None], ids=lambda path: path and path.stem)
def compiled(request, tmp_path_factory):
    assert request.param, "TLUFORGE_SHARED names no folder with models in corpus/qdq"
    artifact = tmp_path_factory.mktemp("corpus") / "model.h5"
    summary = report("compile", request.param, "-o", artifact, "--allow-skipped")
    yield onnx.load(request.param), artifact, summary
    artifact.unlink()


def walk_back(runtime, name, crosses):
    """The nodes behind a tensor, up to and with the first that `crosses` refuses."""
    nodes, pending = {}, [name]
    while pending:
        name = pending.pop()
        if name in runtime.variables and name in runtime.producers and name not in nodes:
            nodes[name] = runtime.producers[name]
            if len(nodes) == 1 or crosses(nodes[name]):
                pending.extend(nodes[name].input)
    return nodes


def inside_sites(runtime, summary):
    names = set()
    for site in summary["sites"]:
        sources = {it["tensor"] for it in site["inputs"]}

        def crosses(node, sources=sources):
            return node.op_type not in NOT_ELEMENTWISE and not sources.intersection(node.output)

        names |= walk_back(runtime, site["name"].partition("#")[0], crosses).keys() - sources
    return names


def is_identity(nodes, values):
    """Whether a quantizer only undoes the dequantizers behind it."""

    def parameters(node):
        return [values[it].tolist() for it in node.input[1:]]

    quantizer, *behind = nodes
    return all(
        parameters(it) == parameters(quantizer)
        if it.op_type == "DequantizeLinear"
        else it.op_type in {"Concat", "Identity", "MaxPool", "Reshape", "Resize", "Transpose"}
        or (it.op_type == "Relu" and is_at_floor(values[quantizer.input[2]]))
        for it in behind
    )


def is_at_floor(zero):
    return np.all(zero == np.iinfo(zero.dtype).min)


def test_every_quantizer_of_an_activation_is_accounted_for(compiled):
    model, _, summary = compiled
    runtime = Runtime(model)
    values = runtime.run(runtime.sample_feeds()[0])
    listed = {it["node"] for it in summary["skipped"] + summary["edges"]}
    quantized = {name for name, it in runtime.producers.items() if it.op_type == "QuantizeLinear"}
    assert quantized & runtime.variables
    for name in (quantized & runtime.variables) - inside_sites(runtime, summary):
        nodes = walk_back(runtime, name, lambda it: it.op_type != "DequantizeLinear").values()
        is_listed = any((it.name or it.output[0]) in listed for it in nodes)
        assert is_listed or is_identity(nodes, values), name


def test_only_float_layers_are_skipped(compiled):
    reasons = [it["reason"] for it in compiled[2]["skipped"]]
    assert [it for it in reasons if "on floats" not in it] == []


def test_activations_lie_in_the_domains_and_match_the_tables(compiled):
    check_artifact(*compiled, rare=1e-3)


# The search follows neither a Clip between quantizers nor a Concat; the last has no accumulator.
BEYOND_THE_SEARCH = {"quickdraw_qcdq", "retinaface_vitis", "snips_sigmoid"}


@pytest.mark.parametrize(
    "compiled",
    [it for it in MODELS if it.stem not in BEYOND_THE_SEARCH],
    indirect=True,
    ids=lambda path: path.stem,
)
def test_each_accumulator_reaches_both_ends_of_its_domain(compiled):
    assert confirm_ends(compiled[0], read_sites(compiled[1])) > 0
