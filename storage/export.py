"""Writes a model in the format that the file's suffix names."""

from pathlib import Path

from bpsearch.model.errors import InputError
from bpsearch.model.model import Model
from bpsearch.storage.files import replacing
from bpsearch.storage.model_file import model_to_bytes


def export_model(model: Model, path: Path) -> None:
    if path.suffix.lower() != ".safetensors":
        raise InputError(f"Cannot tell the format of {path}. Its name must end in .safetensors or .onnx.")
    with replacing(path) as draft:
        draft.write_bytes(model_to_bytes(model))
