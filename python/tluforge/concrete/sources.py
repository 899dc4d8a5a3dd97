"""The kinds of model that `compile` takes, each as an ONNX file."""

import contextlib
import inspect
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnx.version_converter

from ..artifact import Array
from ..errors import BadInput, blaming
from ..program import run_program
from ..quantization import is_quantized

LEAST_OPSET = 13  # that has a scale for each channel


def _export(module: Any, arrays: Sequence[Array], path: Path) -> None:
    import torch  # only someone who has a module has it

    example = tuple(torch.tensor(it[:1], dtype=torch.float32) for it in arrays)
    # The older exporter is the only one that Brevitas can use.
    has_two = "dynamo" in inspect.signature(torch.onnx.export).parameters
    options: dict[str, Any] = {"dynamo": False} if has_two else {}
    if not any(type(it).__module__.startswith("brevitas") for it in module.modules()):
        torch.onnx.export(module, example, str(path), opset_version=17, **options)
        return
    from brevitas.export import export_qonnx

    with contextlib.redirect_stdout(io.StringIO()):
        export_qonnx(module, example, export_path=str(path), **options)
    run_program("edit", path, "-o", path, "--mend-brevitas", "--if-present")


def read_model(model: Any, arrays: Sequence[Array], scratch: Path) -> onnx.ModelProto:
    """Concrete ML's neural networks hold a PyTorch module, and its other models an ONNX one."""
    model = getattr(model, "base_module", None) or getattr(model, "onnx_model", model)
    if hasattr(model, "modules"):
        with blaming(f"{type(model).__name__} cannot be exported to ONNX"):
            _export(model, arrays, scratch)
        model = scratch
    if isinstance(model, str | os.PathLike):
        with blaming(model):
            model = onnx.load(model)
    if not isinstance(model, onnx.ModelProto):
        raise BadInput(
            "compile takes an ONNX model or its path, a PyTorch module, or a fitted Concrete ML "
            f"model, not a {type(model).__name__}"
        )
    opset = max(
        (it.version for it in model.opset_import if it.domain in ("", "ai.onnx")), default=0
    )
    if opset >= LEAST_OPSET or is_quantized(model):
        return model
    with blaming(f"the model cannot be converted from opset {opset}"):
        return onnx.version_converter.convert_version(model, LEAST_OPSET)
