"""Pretrained language models, and how closely `run` follows them on real text.

Run as a program, it prints the table in docs/concepts.md.
"""

import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches NumPy the bfloat16 of SmolLM2's weights
import models
import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from models import Array, Network
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from process import BUILD, WORK, artifact, compile_model, timed
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MINILM, SMOLLM = "Xenova/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M"
TOKENS, POSITIONS = 32, 200
MINILM_DIMENSIONS = ("--dim", f"sequence_length={TOKENS}")
TEXT = Path("/usr/share/common-licenses/GPL-3")  # every Debian system has it

Feed = dict[str, Array]


@cache
def tokens(repository: str) -> Array:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return np.array(tokenizer.encode(" ".join(TEXT.read_text().split())).ids)


def sentences(count: int, first: int = 2000, pads: bool = True) -> list[Feed]:
    """MiniLM's inputs. With `pads`, most have a text that is shorter than its row."""
    ids = tokens(MINILM)[first:][: count * TOKENS].reshape(count, 1, TOKENS)
    masks = (
        (np.arange(TOKENS)[None] < TOKENS - k % 8 * 2 * pads).astype(np.int64) for k in range(count)
    )
    return [
        {"input_ids": x * mask, "attention_mask": mask, "token_type_ids": 0 * x}
        for x, mask in zip(ids, masks, strict=True)
    ]


class Sentences(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Padding would put the mask's huge number in the scores' range, and leave them no steps."""

    def __init__(self) -> None:
        self.feeds = iter(sentences(16, first=0, pads=False))

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def minilm(path: Path, fuses: bool) -> None:
    """The published file spells its norms out. At opset 17, onnxruntime's optimiser fuses them."""
    source = hf_hub_download(MINILM, "onnx/model.onnx")
    with tempfile.TemporaryDirectory() as folder:
        if fuses:
            converted = onnx.version_converter.convert_version(onnx.load(source), 17)
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath = source = f"{folder}/fused.onnx"
            onnxruntime.InferenceSession(converted.SerializeToString(), options)
        quantization.quantize_static(onnx.load(source), path, Sentences())


def to_4_bits(model: onnx.ModelProto, path: Path) -> None:
    axes = ("MatMul", 0), ("Gather", 1)
    quantizer = MatMulNBitsQuantizer(
        onnx.version_converter.convert_version(model, 21),
        block_size=32,
        op_types_to_quantize=("MatMul", "Gather"),
        quant_axes=axes,
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def smollm(path: Path) -> None:
    """All 30 layers, in the nodes that PyTorch's exporter writes for them."""
    weights = load_file(hf_hub_download(SMOLLM, "model.safetensors"))
    net, last = Network(np.int64, [1, POSITIONS]), np.array([-1])
    angles = np.tile(np.arange(POSITIONS)[:, None] * 1e5 ** -(np.arange(32) / 32), 2)
    cos, sin = (net.constant(np.float32(it(angles))) for it in (np.cos, np.sin))
    mask = net.constant(np.where(np.tri(POSITIONS), 0, np.finfo(np.float32).min).astype(np.float32))

    def dense(x: str, name: str) -> str:
        return net.op("MatMul", x, np.float32(weights[f"{name}.weight"]).T)

    def norm(x: str, name: str) -> str:
        variance = net.op("ReduceMean", net.op("Pow", x, np.float32(2)), last)
        inverse = net.op("Reciprocal", net.op("Sqrt", net.op("Add", variance, np.float32(1e-5))))
        return net.op("Mul", np.float32(weights[f"{name}.weight"]), net.op("Mul", x, inverse))

    def heads(x: str, name: str) -> str:
        """The queries come in three groups of three, and each group shares its keys and values."""
        split = net.op("Reshape", dense(x, name), np.array([POSITIONS, 3, -1, 64]))
        return net.op("Transpose", split, perm=[1, 2, 0, 3])

    def rotated(x: str) -> str:
        low, high = (net.op("Slice", x, *np.array([[k], [k + 32], [-1]])) for k in (0, 32))
        turned = net.op("Concat", net.op("Neg", high), low, axis=-1)
        return net.op("Add", net.op("Mul", x, cos), net.op("Mul", turned, sin))

    def attention(x: str, name: str) -> str:
        q, k, v = (heads(x, f"{name}.{it}_proj") for it in "qkv")
        scores = net.op("MatMul", rotated(q), net.op("Transpose", rotated(k), perm=[0, 1, 3, 2]))
        shares = net.op("Softmax", net.op("Add", net.op("Mul", scores, np.float32(0.125)), mask))
        y = net.op("Transpose", net.op("MatMul", shares, v), perm=[2, 0, 1, 3])
        return dense(net.op("Reshape", y, np.array([1, POSITIONS, -1])), f"{name}.o_proj")

    x = net.op("Gather", np.float32(weights["model.embed_tokens.weight"]), "x")
    for name in (f"model.layers.{layer}" for layer in range(30)):
        x = net.op("Add", x, attention(norm(x, f"{name}.input_layernorm"), f"{name}.self_attn"))
        y = norm(x, f"{name}.post_attention_layernorm")
        gate = dense(y, f"{name}.mlp.gate_proj")
        y = net.op(
            "Mul", net.op("Mul", gate, net.op("Sigmoid", gate)), dense(y, f"{name}.mlp.up_proj")
        )
        x = net.op("Add", x, dense(y, f"{name}.mlp.down_proj"))
    net.save(dense(norm(x, "model.norm"), "model.embed_tokens"), path, opset=21)
    to_4_bits(onnx.load(path), path)


MAKERS: dict[str, Callable[[Path], None]] = {
    "minilm": partial(minilm, fuses=False),
    "minilm_fused": partial(minilm, fuses=True),
    "minilm_4": lambda path: to_4_bits(onnx.load(hf_hub_download(MINILM, "onnx/model.onnx")), path),
    "smollm_4": smollm,
}


def model(name: str, folder: Path) -> Path:
    return models.model(name, folder, MAKERS)


def cosines(a: Array, b: Array) -> Array:
    a, b = a.astype(np.float64), b.astype(np.float64)
    return np.asarray((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1))


def in_runtime(original: onnx.ModelProto, feeds: list[Feed]) -> Feed:
    """Each output, with a leading axis of samples. The model's nodes run as they are written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(original.SerializeToString(), options)
    results = zip(*(session.run(None, feed) for feed in feeds), strict=True)
    return {it.name: np.stack(x) for it, x in zip(original.graph.output, results, strict=True)}


def in_net(path: Path, compiled: Path, feeds: list[Feed], tensors: Any = ()) -> Feed:
    inputs, outputs = compiled.with_suffix(".in.npz"), compiled.with_suffix(".out.npz")
    samples: dict[str, Any] = {name: np.stack([it[name] for it in feeds]) for name in feeds[0]}
    np.savez(inputs, **samples)
    command = [
        BUILD / "tluforge",
        "run",
        compiled,
        "--model",
        path,
        "--inputs",
        inputs,
        "-o",
        outputs,
    ]
    timed([*command, *(f"--tensor={it}" for it in tensors)], cores=2, threads=2)
    return dict(np.load(outputs))


def least_cosine(path: Path, compiled: Path) -> float:
    """Among MiniLM's outputs for each token."""
    feeds = sentences(8)
    ((name, expected),) = in_runtime(onnx.load(path), feeds).items()
    return float(cosines(in_net(path, compiled, feeds)[name], expected).min())


def in_float64(original: onnx.ModelProto) -> onnx.ModelProto:
    """The products, Softmaxes and fused norms work in float64, on operands that are not rounded."""
    graph, net = original.graph, Network(np.int8, [])
    makers = {it.output[0]: it for it in graph.node}

    def dequantized(name: str) -> str:
        x, scale, zero = (
            net.op("Cast", it, to=onnx.TensorProto.DOUBLE) for it in makers[name].input
        )
        return net.op("Mul", net.op("Sub", x, zero), scale)

    for node in graph.node:
        if node.op_type in ("MatMul", "Softmax", "LayerNormalization"):
            attributes = {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute}
            y = net.op(node.op_type, *map(dequantized, node.input), **attributes)
            net.nodes.append(onnx.helper.make_node("Cast", [y], node.output, to=1))
        else:
            net.nodes.append(node)
    wide = onnx.helper.make_graph(net.nodes, "wide", graph.input, graph.output, graph.initializer)
    return onnx.helper.make_model(wide, opset_imports=original.opset_import, ir_version=9)


def block_cosines(path: Path, compiled: Path, count: int = 8) -> tuple[Array, Array]:
    """For each block and token of the quantized MiniLM: beside onnxruntime, and then beside it in
    float64. Each of its blocks reads the net's result for the block before."""
    original, feeds = onnx.load(path), sentences(count)
    graph, makers = original.graph, {it.output[0]: it for it in original.graph.node}
    starts = [it.input[0] for it in graph.node if it.name.endswith("query/MatMul")]
    numbers = {it.name: onnx.numpy_helper.to_array(it) for it in graph.initializer if not it.dims}
    ends = (makers[it].input for it in [*starts, graph.output[0].name])
    zeros = {name: int(numbers[zero]) for name, _, zero in ends}
    found = in_net(path, compiled, feeds, zeros)
    for node in graph.node:
        node.input[:] = [f"given {it}" if it in zeros else it for it in node.input]
    for name in zeros:
        graph.input.append(
            onnx.helper.make_tensor_value_info(f"given {name}", onnx.TensorProto.INT8, None)
        )
        graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
    given = [feed | {f"given {it}": found[it][k] for it in zeros} for k, feed in enumerate(feeds)]

    def beside(reference: onnx.ModelProto) -> Array:
        own = in_runtime(reference, given)
        return np.array(
            [
                cosines(found[it].astype(np.int64) - zero, own[it].astype(np.int64) - zero)
                for it, zero in zeros.items()
            ]
        )

    return beside(original), beside(in_float64(original))


def same_top_tokens(path: Path, compiled: Path) -> float:
    feeds = [{"x": tokens(SMOLLM)[None, 1000 : 1000 + POSITIONS]}]
    ((name, expected),) = in_runtime(onnx.load(path), feeds).items()
    return float(np.mean(in_net(path, compiled, feeds)[name].argmax(-1) == expected.argmax(-1)))


def compared(name: str, path: Path) -> str:
    if name == "smollm_4":
        share = same_top_tokens(path, artifact(path))
        return f"the same top token at {share:.1%} of {POSITIONS} positions"
    if name == "minilm_4":
        return f"each token has a cosine of at least {least_cosine(path, artifact(path)):.5f}"
    return "; in float64, ".join(
        f"{np.sum(it < 0.99)} of {it.size:,} below 0.99, the least {it.min():.3f}"
        for it in block_cosines(path, artifact(path), 48)
    )


def main() -> None:
    print("| model | layers | tables and forms | compile | beside onnxruntime |")
    print("|---|---|---|---|---|")
    for name in MAKERS:
        path = model(name, WORK)
        options = MINILM_DIMENSIONS * ("minilm" in name) + ("--scale", "12") * ("_4" in name)
        run = compile_model(path, *options, threads=2)
        summary = run.json()
        print(
            f"| `{name}` | {summary['coverage']['verified']} of {summary['coverage']['total']} "
            f"| {summary['table_bytes'] / 1e6:.1f} MB "
            f"| {run.seconds:.1f} s, {run.peak_bytes / 1e6:.0f} MB "
            f"| {compared(name, path)} |"
        )


if __name__ == "__main__":
    main()
