"""The study file's keys. docs/study-file.md describes each."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, StrictBool, StrictInt, create_model, model_validator

from bpsearch.model.network.hyperparameters import MAX_LAYERS, Hyperparameters, Power, Units
from bpsearch.model.record import Record
from bpsearch.model.scoring.metrics import MetricName
from bpsearch.search.settings.space_keys import SpaceKey
from bpsearch.storage.files import DEFAULT_DATABASE
from bpsearch.storage.tables.options import ReadOptions

DEFAULT_SECONDS = 60.0
DEFAULT_TRIALS = 300
FOLDS = "folds"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*(seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d)\s*")


def _seconds(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = str(value).strip().lower()
    if not text or _DURATION.sub("", text):
        raise ValueError('expected a time such as "30s", "5m" or "1h30m"')
    return sum(float(number) * _SECONDS[unit[0]] for number, unit in _DURATION.findall(text))


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, allow_inf_nan=False)]


def _location(value: Any) -> Any:
    if isinstance(value, str) and (not value or re.search(r"[\x00-\x1f]", value)):
        raise ValueError("expected a path (one with backslashes needs single quotes)")
    if isinstance(value, int | float):
        raise ValueError("expected a path")
    return value


def _split(value: Any) -> Any:
    """A number is a fraction of the rows. Anything else is a table."""
    if isinstance(value, str) and re.fullmatch(r"[\d.,]+ *%?", value):
        raise ValueError("expected a fraction without quotes, such as 0.2, or a file")
    if not isinstance(value, int | float):
        return _location(value)
    if isinstance(value, bool) or not 0 <= value < 1:
        raise ValueError("expected a fraction from 0 to below 1, or a file")
    return value


def _group(value: Any) -> Any:
    if not (value is None or value is False or isinstance(value, str)):
        raise ValueError("expected a column's name, or false")
    return value


def _target(value: Any) -> Any:
    several = list(value) if isinstance(value, list | tuple) else [value]
    if not several or any(type(each) is not int and not isinstance(each, str) for each in several):
        raise ValueError("expected a column's name or position, or a list of them")
    return several if len(several) > 1 else several[0]


def _label(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


Count = Annotated[StrictInt, Field(ge=1)]
StudyName = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Seed = Annotated[StrictInt, Field(ge=0)]
Location = Annotated[Any, BeforeValidator(_location)]
Split = Annotated[Any, BeforeValidator(_split)]


class DataSettings(ReadOptions):
    train: Location
    """A path or, from Python, a table in memory."""
    target: Annotated[Any, BeforeValidator(_target)]
    """A name or a position, or a list of them."""
    validation: Split = None
    folds: Annotated[StrictInt, Field(ge=2, le=1000)] | None = None
    test: Split = 0.15
    split_seed: Seed = 0
    split: Literal["random", "ordered"] | None = None
    group: Annotated[str | Literal[False] | None, BeforeValidator(_group)] = None
    """False keeps an id from being taken for a group."""
    order_by: str | None = None
    weight: str | None = None
    keep_outliers: StrictBool = False
    class_weight: Literal["balanced"] | None = None
    positive: Annotated[str | None, BeforeValidator(_label)] = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        ordered = self.order_by or self.split == "ordered"
        if isinstance(self.validation, int | float) and self.validation == 0:
            raise ValueError("validation must be above 0, since the search compares networks on validation rows")
        if ordered and self.split == "random":
            raise ValueError('order_by and split = "random" contradict each other; remove one')
        return self


class SearchSettings(Record):
    trials: Count | None = None
    time: Seconds | None = None
    networks: Annotated[Count, Field(le=1000)] | None = None
    metric: MetricName | None = None
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    prune: StrictBool | None = None
    workers: Annotated[Count, Field(le=1024)] | None = None
    window: Annotated[Count, Field(le=1024)] = 4
    max_parameters: Count | None = None
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)] | None = None
    threshold: Annotated[float, Field(gt=0, lt=1, strict=True)] | None = None
    refit: StrictBool | None = None
    teach: StrictBool | None = None
    clip: StrictBool | None = None
    power: Power | None = None

    @property
    def budget(self) -> tuple[float, float]:
        """The most trials and seconds. A grid with no stated budget runs to its end."""
        if self.trials is None and self.time is None and self.sampler != "grid":
            return DEFAULT_TRIALS, DEFAULT_SECONDS
        return self.trials or float("inf"), self.time or float("inf")


def _space_keys() -> dict[str, Any]:
    """Every hyperparameter is a key, with `units` stated for one layer at a time."""
    types: dict[str, Any] = {name: field.rebuild_annotation() for name, field in Hyperparameters.model_fields.items()}
    shape = types["units"]
    types |= {"units": Units, "hidden_layers": Annotated[int, Field(ge=0, le=MAX_LAYERS)], "shapes": shape}
    return {name: (Annotated[Any, BeforeValidator(SpaceKey(name, kind))], None) for name, kind in types.items()}


SpaceSettings: Any = create_model("SpaceSettings", __base__=Record, **_space_keys())


class Settings(Record):
    model_config = ConfigDict(str_strip_whitespace=True)

    name: StudyName = "study"
    parent: StudyName | None = None
    """A study of the same database, whose picks this one starts from."""
    database: Location = DEFAULT_DATABASE
    seed: Seed = 0
    recipe: Literal["modern", "textbook"] = "modern"
    data: DataSettings
    search: SearchSettings = Field(default_factory=SearchSettings)
    space: SpaceSettings = Field(default_factory=SpaceSettings)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.space.shapes and (self.space.hidden_layers or self.space.units):
            raise ValueError("space.shapes takes the place of hidden_layers and units; remove one or the other")
        return self

    @property
    def seeks_best_model(self) -> bool:
        """As against a grid or the textbook recipe, which are there to compare just what the user has listed."""
        return self.recipe == "modern" and self.search.sampler != "grid"

    @property
    def prunes(self) -> bool:
        return self.seeks_best_model if self.search.prune is None else self.search.prune

    @property
    def teaches(self) -> bool:
        default = self.seeks_best_model and self.search.refit is not False
        return default if self.search.teach is None else self.search.teach

    @property
    def plans_by_clock(self) -> bool:
        """A stated number of trials must repeat exactly, so it keeps the clock out of every choice."""
        return self.seeks_best_model and self.search.trials is None
