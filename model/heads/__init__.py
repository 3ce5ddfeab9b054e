"""All that depends on what is predicted. A new kind of target is a new head."""

from typing import Annotated

from pydantic import Field

from bpsearch.model.heads.base import Aims, Truth
from bpsearch.model.heads.classes import Classes
from bpsearch.model.heads.values import Values
from bpsearch.model.inputs.schema import Task

Head = Annotated[Classes | Values, Field(discriminator="task")]
HEADS: dict[Task, type[Head]] = {"classification": Classes, "regression": Values}

__all__ = ["HEADS", "Aims", "Classes", "Head", "Truth", "Values"]
