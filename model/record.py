"""The base of everything that is read from a study file or stored as JSON."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Frozen and validated; an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
