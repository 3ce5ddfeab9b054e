"""What the user asks of shrinking."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from bpsearch.model.errors import InputError
from bpsearch.model.record import Record
from bpsearch.search.settings.keys import Seconds
from bpsearch.search.settings.messages import complaint

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *([a-z]*)")
_UNITS = {"": 1, "b": 1, "bytes": 1, "k": 10**3, "kb": 10**3, "mb": 10**6, "kib": 2**10, "mib": 2**20}


def _bytes(value: Any) -> Any:
    if type(value) is int:
        return value
    found = _SIZE.fullmatch(str(value).strip().lower())
    if not (found and found[2] in _UNITS):
        raise ValueError('expected a size such as "16kB", "1.5MB" or 4096')
    return int(round(float(found[1]) * _UNITS[found[2]], 6))


class Request(Record):
    max_size: Annotated[int, BeforeValidator(_bytes), Field(gt=0)]
    """In bytes."""
    time: Seconds = 20.0

    @classmethod
    def checked(cls, max_size: Any, time: Any = None) -> Self:
        try:
            return cls.model_validate({"max_size": max_size} | ({} if time is None else {"time": time}))
        except ValidationError as error:
            detail = error.errors()[0]
            key = str(detail["loc"][0])
            raise InputError(f"The {key.removeprefix('max_')}: {complaint(detail)}", key) from None
