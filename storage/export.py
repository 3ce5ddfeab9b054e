"""Writes a model in the format that the file's suffix names."""

from pathlib import Path

from bpsearch.model.errors import InputError
from bpsearch.model.model import Model
from bpsearch.storage.files import replacing
from bpsearch.storage.model_file import model_to_bytes


def export_model(model: Model, path: Path) -> None:
    convert = {".safetensors": model_to_bytes, ".onnx": _checked_onnx}.get(path.suffix.lower())
    if convert is None:
        raise InputError(f"Cannot tell the format of {path}. Its name must end in .safetensors or .onnx.")
    with replacing(path) as draft:
        draft.write_bytes(convert(model))


def _checked_onnx(model: Model) -> bytes:
    from bpsearch.storage.onnx.check import check_onnx
    from bpsearch.storage.onnx.conversion import model_to_onnx

    data = model_to_onnx(model)
    check_onnx(model, data)
    return data
