"""Writes a model in the format that the file's suffix names."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from bpsearch.model.errors import InputError
from bpsearch.model.model import Model
from bpsearch.storage.exports.model_file import model_to_bytes
from bpsearch.storage.files import check_replaceable, replacing

Files = dict[Path, bytes]

_OUR_START = re.compile(rb'.{8}\{"__metadata__":\{"bpsearch":|\x08.\x12\x08bpsearch|/\* Written by bpsearch', re.DOTALL)
"""The header's length and our metadata key in safetensors; the version and the producer's name in ONNX; C's comment."""


def export_model(model: Model, path: Path, force: bool = False) -> list[Path]:
    """Returns the files that it wrote. Without `force`, only an earlier export is replaced."""
    files = model_files(model, path)
    how = "--force (in Python, force=True)"
    for file in () if force else files:
        check_replaceable(file, "a bpsearch model", lambda head: bool(_OUR_START.match(head)), how)
    with ExitStack() as drafts:  # No file is replaced until all are written.
        for file, data in files.items():
            drafts.enter_context(replacing(file)).write_bytes(data)
    return list(files)


def model_files(model: Model, path: Path) -> Files:
    """What an export to `path` holds. C has a header beside it."""
    if not (convert := _FORMATS.get(path.suffix.lower())):
        raise InputError(f"Cannot tell the format of {path}. Its name must end in .safetensors, .onnx or .c.")
    return convert(model, path)


def _safetensors(model: Model, path: Path) -> Files:
    return {path: model_to_bytes(model)}


def _onnx(model: Model, path: Path) -> Files:
    from bpsearch.storage.exports.onnx.check import check_onnx
    from bpsearch.storage.exports.onnx.conversion import model_to_onnx

    data = model_to_onnx(model)
    check_onnx(model, data)
    return {path: data}


def _c(model: Model, path: Path) -> Files:
    from bpsearch.storage.exports.c.files import c_files

    return c_files(model, path)


_FORMATS: dict[str, Callable[[Model, Path], Files]] = {".safetensors": _safetensors, ".onnx": _onnx, ".c": _c}
