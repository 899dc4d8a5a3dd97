"""The search of `tluforge witness`, as a user would write it in PyTorch for a chain of QDQ layers.

Each end of each layer's range is a goal. A goal starts from noise, picks an element, and takes
steps along the sign of that element's gradient, which passes straight through the quantizers.
"""

from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

STEPS, FIRST_SHARE, LAST_SHARE, MOMENTUM = 40, 0.5, 0.005, 0.5  # as tluforge has them
LAYERS = "Conv", "Gemm"

Stage = Callable[[Tensor], Tensor]


def stage_of(node: onnx.NodeProto, given: list[Tensor]) -> Stage:
    options = {it.name: helper.get_attribute_value(it) for it in node.attribute}
    match node.op_type:
        case "Conv":
            top, left, bottom, right = options["pads"]
            even = (top, left) == (bottom, right)
            weights = given[0].contiguous(memory_format=torch.channels_last)
            geometry = options["strides"], (top, left) if even else 0, 1, options["group"]
            return lambda x: functional.conv2d(
                x if even else functional.pad(x, (left, right, top, bottom)),
                weights,
                given[1],
                *geometry,
            )
        case "Gemm":
            return lambda x: torch.addmm(given[1], x, given[0].T if options["transB"] else given[0])
        case "QuantizeLinear":
            scale, zero = given[0].item(), int(given[1].item())

            def quantize(x: Tensor) -> Tensor:  # several times as fast as torch.fake_quantize
                x = x.clamp((-128 - zero) * scale, (127 - zero) * scale)
                x.data.div_(scale).round_().mul_(scale)
                return x

            return quantize
        case "AveragePool":
            return lambda x: functional.avg_pool2d(x, options["kernel_shape"], options["strides"])
        case "Reshape":
            return lambda x: x.reshape(len(x), *given[0].tolist()[1:])
        case "Relu":
            return lambda x: x.relu()
    raise ValueError(f"{node.op_type} is not known here")


def dequantizer(scale: Tensor, zero: Tensor) -> Stage:
    return lambda x: (x - zero) * scale


def read_layers(path: Path) -> tuple[list[int], list[list[Stage]]]:
    """The input's shape, and the functions from each layer's result to the next one's."""
    graph = onnx.load(path).graph
    known = {it.name: torch.tensor(numpy_helper.to_array(it)) for it in graph.initializer}
    layers: list[list[Stage]] = [[]]
    for node in graph.node:
        given = [known[it] for it in node.input if it in known]
        if node.op_type == "Softmax":
            break
        if node.op_type != "DequantizeLinear":
            layers[-1].append(stage_of(node, given))
            layers += [[]] * (node.op_type in LAYERS)
        elif node.input[0] in known:
            axis = next((it.i for it in node.attribute), 1)
            shape = [-1] + [1] * (given[0].ndim - axis - 1) if given[1].numel() > 1 else [1]
            known[node.output[0]] = (given[0] - given[2].float().view(shape)) * given[1].view(shape)
        elif len(layers) == 1:  # the quantizers after it give floats
            layers[-1].append(dequantizer(*given))
    return [it.dim_value for it in graph.input[0].type.tensor_type.shape.dim], layers[:-1]


def climb(layers: list[list[Stage]], shape: list[int], goals: list[tuple[int, int]]) -> list[float]:
    """The extreme that each goal reaches. A goal is a layer and a sign; all go in one batch."""
    x = torch.randint(-128, 128, (len(goals), *shape[1:])).float()
    depths, signs = torch.tensor(goals).T
    best, velocity = torch.full([len(goals)], -torch.inf), torch.zeros_like(x)
    elements = torch.zeros(len(goals), dtype=torch.long)
    counts = [int((depths == it).sum()) for it in range(int(depths.max()) + 1)]
    for step in range(STEPS + 1):
        y = inputs = x.round().requires_grad_()
        total, done = torch.zeros(()), 0
        for stages, count in zip(layers, counts, strict=False):
            for stage in stages:
                y = stage(y)
            if count:  # those goals end here, and leave the batch
                own, y = torch.split(y, [count, len(y) - count])
                rows = slice(done, done := done + count)
                scores = own.flatten(1) * signs[rows, None]
                most, where = scores.detach().max(1)
                best[rows] = torch.maximum(best[rows], most)
                elements[rows] = where if step == 0 or step >= STEPS // 3 else elements[rows]
                total = total + scores.gather(1, elements[rows, None].clone()).sum()
        if step < STEPS:
            (gradient,) = torch.autograd.grad(total, inputs)
            size = gradient.abs().flatten(1).mean(1).view(-1, *[1] * (x.ndim - 1))
            velocity = MOMENTUM * velocity + gradient / size.clamp(min=1e-30)
            share = LAST_SHARE + (FIRST_SHARE - LAST_SHARE) * (1 - step / STEPS) ** 2
            x = (x + 255 * share * velocity.sign()).clamp(-128, 127)
    return list(map(float, best * signs))


def search(path: Path, is_batched: bool) -> list[float]:
    """The least and the greatest value that is reached in each layer, in turn."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    shape, layers = read_layers(path)
    goals = [(depth, sign) for depth in range(len(layers)) for sign in (-1, 1)]
    batches = [goals] if is_batched else [[it] for it in goals]
    return [end for batch in batches for end in climb(layers, shape, batch)]
