"""Quantizes a float ONNX model to few bits, from samples.

A tensor gets a quantizer only where a product, a pool or a join needs it as integers. So each
layer's rescale, bias and activation become one table, and the last layer needs none. Each quantizer
clips to a range that is fitted to the samples. That clip is a part of the new model, and so nothing
rests on the samples but its accuracy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import networkx  # which Concrete brings
import numpy as np
import onnx
from onnx import helper, numpy_helper

from .artifact import Array
from .errors import BadInput
from .runtime import Session
from .samples import Feed

PRODUCTS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
SUMS = {"AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum"}
EXTREMES = {"GlobalMaxPool", "MaxPool", "ReduceMax", "ReduceMin"}
MOVES = {
    *("DepthToSpace", "Dropout", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape"),
    *("Resize", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
OF_ONE_SCALE = {"Add", "Concat", "Sub", "Sum"}  # with that, they need no table
QUANTIZERS = {"BipolarQuant", "DequantizeLinear", "IntQuant", "MultiThreshold", "Quant"}

KEPT_VALUES = 1 << 16  # of each tensor, to fit its range to
FILL = 31 / 32  # of a table's inputs; the rest is room for rounding up
CLIPS = np.geomspace(1, 0.2, 24)  # the shares of a range that are tried


def is_quantized(model: onnx.ModelProto) -> bool:
    ops = {it.op_type for it in model.graph.node}
    return bool(ops & QUANTIZERS) or any(it.startswith("QLinear") for it in ops)


@dataclass(frozen=True)
class Grid:
    """The numbers `scale * n`, for each whole n from `lo` to `hi`."""

    scale: float
    lo: int
    hi: int

    @staticmethod
    def over(lo: float, hi: float, scale: float, levels: int) -> "Grid":
        first = max(round(lo / scale), -levels)
        return Grid(scale, first, min(max(round(hi / scale), first + 1), first + levels))

    def error(self, values: Array) -> float:
        rounded = np.clip(np.rint(values / self.scale), self.lo, self.hi) * self.scale
        return float(np.mean((rounded - values) ** 2))


def _fit(values: Array, bits: int, scale: float | None = None) -> Grid:
    """The grid with the least squared error. It holds 0, which padding needs."""
    lo, hi, levels = min(float(values.min()), 0), max(float(values.max()), 0), (1 << bits) - 1
    spans = [(lo * share, hi * share) for share in CLIPS]
    grids = (Grid.over(a, b, scale or (b - a or 1) / levels, levels) for a, b in spans)
    return min(grids, key=lambda it: it.error(values))


@dataclass(frozen=True)
class Weights:
    integers: Array
    scales: Array  # with the axes of the weights
    offsets: Array | None = None  # what to add to each channel's sum, to centre its range on 0


def _nearest_weights(weights: Array, others: tuple[int, ...], bits: int) -> Weights:
    """Each channel takes the scale with the least squared error."""
    most, top = np.abs(weights).max(others, keepdims=True), (1 << bits - 1) - 1
    scales = np.array([np.where(most > 0, most, 1) * it / top for it in CLIPS], np.float32)
    errors = [
        ((np.clip(np.rint(weights / it), -top, top) * it - weights) ** 2).sum(others, keepdims=True)
        for it in scales
    ]
    best = np.take_along_axis(scales, np.argmin(errors, 0)[None], 0)[0]
    return Weights(np.clip(np.rint(weights / best), -top, top), best)


def _filling_weights(weights: Array, others: tuple[int, ...], bits: int, x: Grid) -> Weights:
    """Scales each channel so that all its sums just fill one power of two, and so the next table.

    That is the power nearest to what weights of `bits` would give.
    """

    def widths(integers: Array) -> Array:
        return np.asarray(np.abs(integers).sum(others, keepdims=True) * (x.hi - x.lo))

    usual = np.median(widths(_nearest_weights(weights, others, bits).integers))
    room = 2 ** np.rint(np.log2(max(usual, 2 * (x.hi - x.lo)))) * FILL
    least = np.abs(weights).max(others, keepdims=True) / np.iinfo(np.int8).max
    scales = np.maximum(widths(weights) / room * 0.8, least).clip(1e-20).astype(np.float32)
    while (is_wide := widths(integers := np.rint(weights / scales)) > room).any():
        scales = np.where(is_wide, scales * np.float32(1.01), scales)
    return Weights(integers, scales, -(integers.sum(others).ravel() * (x.lo + x.hi) // 2))


def _channel_axis(node: onnx.NodeProto, operand: int, rank: int) -> int | None:
    """The axis of a product's constant operand along which its outputs lie, if there is one."""
    attributes = {it.name: it.i for it in node.attribute}
    if node.op_type == "Conv":
        return 0
    if node.op_type == "ConvTranspose":
        return 1 if attributes.get("group", 1) == 1 else None
    is_transposed = attributes.get(("transA", "transB")[operand], 0)
    return operand ^ is_transposed if rank == 2 else None


class Quantizer:
    """Measures the model once, and can then quantize it to any bits."""

    def __init__(self, model: onnx.ModelProto, feeds: Sequence[Feed]) -> None:
        self._model, self._producers = model, {x: it for it in model.graph.node for x in it.output}
        self._varying = set(feeds[0])
        for node in model.graph.node:
            if node.op_type not in ("Shape", "Size") and self._varying.intersection(node.input):
                self._varying.update(node.output)
        self._ties = networkx.Graph()  # the tensors to quantize, joined if they need one scale
        self._inner: set[str] = set()  # the tensors that lead to a product or a pool
        self._place()
        self._weights = {
            it for node in self._products() for it in node.input[:2] if it not in self._varying
        }
        self._values = self._measure(feeds)

    def _products(self) -> list[onnx.NodeProto]:
        return [
            it for it in self._model.graph.node if it.op_type in PRODUCTS and self._operands(it)
        ]

    def _operands(self, node: onnx.NodeProto) -> list[str]:
        data = node.input[:1] if node.op_type in MOVES else node.input
        return [it for it in data if it in self._varying and node.output[0] in self._varying]

    def _origin(self, name: str) -> str:
        """The earliest tensor whose quantizer would give integers there."""
        while (node := self._producers.get(name)) and node.op_type in MOVES | EXTREMES:
            if not self._operands(node):
                raise BadInput(f"'{name}' is gathered by an input; see `edit --gather-to-matmul`")
            name = node.input[0]
        return name

    def _place(self) -> None:
        graph = self._model.graph
        # Whatever leads to no product or pool is computed by the client, in floats.
        inner = self._inner
        for node in reversed(graph.node):
            if node.op_type in PRODUCTS | SUMS | EXTREMES or inner.intersection(node.output):
                inner.update(self._operands(node))
        roots = {it: it for it in self._varying}  # the tensor of which each is a function
        for node in graph.node:
            operands = self._operands(node)
            is_join = len({roots[it] for it in operands}) > 1 or node.op_type == "Concat"
            if node.op_type in PRODUCTS | SUMS | EXTREMES or is_join and node.output[0] in inner:
                places = list(map(self._origin, operands))
                self._ties.add_nodes_from(places)
                if node.op_type in OF_ONE_SCALE:
                    networkx.add_path(self._ties, places)
            elif operands and node.op_type not in MOVES:
                roots.update(dict.fromkeys(node.output, roots[operands[0]]))

    def _measure(self, feeds: Sequence[Feed]) -> dict[str, Array]:
        tapped, inner = onnx.ModelProto(), [it for it in self._ties if it not in feeds[0]]
        tapped.CopyFrom(self._model)
        del tapped.graph.output[:]
        tapped.graph.output.extend(
            map(helper.make_empty_tensor_value_info, [*inner, *self._weights])
        )
        session, rng = Session(tapped.SerializeToString(), "the model"), np.random.default_rng(0)
        parts: dict[str, list[Array]] = {it: [] for it in self._ties}
        for feed in feeds:
            found = feed | dict(zip(inner, session.run(feed, inner), strict=False))
            for tensor, kept in parts.items():
                kept.append(rng.permutation(found[tensor].ravel())[: KEPT_VALUES // len(feeds) + 1])
        values = {tensor: np.concatenate(it) for tensor, it in parts.items()}
        values |= zip(self._weights, session.run(feeds[0], list(self._weights)), strict=False)
        for tensor, it in values.items():
            if it.dtype != np.float32 or not np.isfinite(it).all():
                raise BadInput(f"'{tensor}' must hold finite float32, to be quantized")
        return values

    def model(self, activation_bits: int, weight_bits: int) -> onnx.ModelProto:
        """Each is from 2 to 8."""
        grids = {it: _fit(self._values[it], activation_bits) for it in self._ties}
        for group in networkx.connected_components(self._ties):
            scale = max(grids[it].scale for it in group)
            grids |= {it: _fit(self._values[it], activation_bits, scale) for it in group}
        writer, products = _Writer(self._model), {it.output[0] for it in self._products()}
        for it in self._model.graph.input:
            writer.quantize(it.name, grids.get(it.name))
        for node in self._model.graph.node:
            if node.output[0] in products and self._weights.intersection(node.input[:2]):
                self._write_product(writer, node, grids, weight_bits)
            else:
                writer.copy(node)
            for it in node.output:
                writer.quantize(it, grids.get(it))
        return writer.model

    def _write_product(
        self, writer: "_Writer", node: onnx.NodeProto, grids: dict[str, Grid], bits: int
    ) -> None:
        side = int(node.input[1] in self._weights)
        values, x = self._values[node.input[side]], grids[self._origin(node.input[1 - side])]
        axis = _channel_axis(node, side, values.ndim)
        others = tuple(it for it in range(values.ndim) if it != axis)
        has_factors = any(it.name in ("alpha", "beta") and it.f != 1 for it in node.attribute)
        fills = side and axis is not None and not has_factors and node.output[0] in self._inner
        weights = (
            _filling_weights(values, others, bits, x)
            if fills
            else _nearest_weights(values, others, bits)
        )
        writer.product(node, side, weights, axis, x.scale)


class _Writer:
    def __init__(self, original: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(original)
        self._graph = self.model.graph
        del self._graph.node[:], self._graph.value_info[:]
        self._renamed: dict[str, str] = {}

    def copy(self, node: onnx.NodeProto) -> onnx.NodeProto:
        self._graph.node.append(node)
        copy: onnx.NodeProto = self._graph.node[-1]
        copy.input[:] = [self._renamed.get(it, it) for it in node.input]
        return copy

    def _op(self, op: str, output: str, *inputs: object, **attributes: Any) -> str:
        names = []
        for it in inputs:
            names.append(it if isinstance(it, str) else f"tluforge/{len(self._graph.initializer)}")
            if not isinstance(it, str):
                self._graph.initializer.append(numpy_helper.from_array(np.asarray(it), names[-1]))
        self._graph.node.append(helper.make_node(op, names, [output], output, **attributes))
        return output

    def product(
        self, node: onnx.NodeProto, side: int, weights: Weights, axis: int | None, x_scale: float
    ) -> None:
        """With offsets, those are the product's integer bias, and a float one makes up for them."""
        y, scales = node.output[0], weights.scales.reshape(() if axis is None else -1)
        w = self._op(
            "DequantizeLinear", f"{y}/w", np.int8(weights.integers), scales, axis=axis or 0
        )
        if weights.offsets is None:
            self.copy(node).input[side] = w
            return
        steps = scales * np.float32(x_scale)
        offsets = self._op("DequantizeLinear", f"{y}/b", np.int32(weights.offsets), steps, axis=0)
        rest: object = np.float32(-weights.offsets * steps)
        if any(node.input[2:]):
            rest = self._op("Add", f"{y}/rest", node.input[2], rest)
        if node.op_type.startswith("Conv"):
            shape = np.array([-1, *[1] * (weights.integers.ndim - 2)], np.int64)
            rest = self._op("Reshape", f"{y}/channels", rest, shape)
        copy = self.copy(node)
        if node.op_type == "MatMul":
            copy.input[1], copy.output[0] = w, f"{y}/product"
            self._op("Add", f"{y}/sums", copy.output[0], offsets)
        else:
            copy.input[1:], copy.output[0] = [w, offsets], f"{y}/sums"
        self._op("Add", y, f"{y}/sums", rest)

    def quantize(self, name: str, grid: Grid | None) -> None:
        if not grid:
            return
        scale = np.float32(grid.scale)
        x = self._op(
            "Clip", f"{name}/clipped", name, *np.array([grid.lo, grid.hi], np.float32) * scale
        )
        x = self._op("QuantizeLinear", f"{name}/q", x, scale, np.uint8(-grid.lo))
        self._renamed[name] = self._op(
            "DequantizeLinear", f"{name}/dq", x, scale, np.uint8(-grid.lo)
        )
