"""Writes a model in the format that the file's suffix names."""

import re
from pathlib import Path

from bpsearch.model.errors import InputError
from bpsearch.model.model import Model
from bpsearch.storage.exports.model_file import model_to_bytes
from bpsearch.storage.files import check_replaceable, replacing

_OUR_START = re.compile(rb'.{8}\{"__metadata__":\{"bpsearch":|\x08.\x12\x08bpsearch', re.DOTALL)
"""The header's length and our metadata key in safetensors; the version and the producer's name in ONNX."""


def export_model(model: Model, path: Path, force: bool = False) -> None:
    """Without `force`, only an earlier export is replaced."""
    convert = {".safetensors": model_to_bytes, ".onnx": _checked_onnx}.get(path.suffix.lower())
    if convert is None:
        raise InputError(f"Cannot tell the format of {path}. Its name must end in .safetensors or .onnx.")
    if not force:
        how = "--force (in Python, force=True)"
        check_replaceable(path, "a bpsearch model", lambda head: bool(_OUR_START.match(head)), how)
    with replacing(path) as draft:
        draft.write_bytes(convert(model))


def _checked_onnx(model: Model) -> bytes:
    from bpsearch.storage.exports.onnx.check import check_onnx
    from bpsearch.storage.exports.onnx.conversion import model_to_onnx

    data = model_to_onnx(model)
    check_onnx(model, data)
    return data
