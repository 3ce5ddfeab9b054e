"""Everything that a trial decides. Each field is also a key of the study file's `[space]`."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, model_validator

from bpsearch.model.record import Record

Activation = Literal["sigmoid", "tanh", "relu", "silu"]
Block = Literal["plain", "residual", "gated", "maxout"]
Scaling = Literal["robust", "standard", "max", "none"]
Derived = Literal["none", "pairs", "crosses", "both"]
Loss = Literal["log", "squared", "absolute", "logistic", "poisson", "gamma", "tweedie"]
DEVIANCES: tuple[Loss, ...] = ("poisson", "gamma", "tweedie")
"""The losses whose output unit is an exponential: a log link."""
Optimiser = Literal["adamw", "sgd", "levenberg_marquardt"]
Precision = Literal["float32", "bfloat16"]
Schedule = Literal["constant", "exponential", "cosine"]

MAX_LAYERS = 32
MAX_UNITS = 16_384
MAX_BINS = 64
MAX_EMBEDDING_WIDTH = 256
MAX_SECOND_ORDER_PARAMETERS = 2000
_FIRST_ORDER_ONLY = (
    *("dropout", "level_dropout", "learning_rate", "momentum", "weight_decay", "schedule", "rate_decay"),
    *("averaging", "precision", "batch_size", "shuffle"),
)

Units = Annotated[int, Field(ge=1, le=MAX_UNITS)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Power = Annotated[float, Field(gt=1, lt=2)]
Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Encoding(NamedTuple):
    """The settings that an encoder depends on. Trials that agree in them share their encoded rows."""

    scaling: Scaling = "robust"
    log_link: bool = False
    derived: Derived = "none"


class Hyperparameters(Record):
    units: Annotated[tuple[Units, ...], Field(max_length=MAX_LAYERS)] = ()
    activation: Activation = "relu"
    block: Block = "plain"
    scaling: Scaling = "robust"
    derived: Derived = "none"
    """The kinds of derived input to look for."""
    embedding: Literal["none", "piecewise", "periodic"] = "none"
    bins: Annotated[int, Field(ge=1, le=MAX_BINS)] = 16
    frequency: Annotated[Size, Field(gt=0, le=1000)] = 0.6
    """Typical of a periodic embedding's waves at the start, in turns for each unit of the scaled number."""
    embedding_width: Annotated[int, Field(ge=1, le=MAX_EMBEDDING_WIDTH)] = 4
    """Of a category with many levels. Rounded up to a multiple of 4."""
    input_scale: bool = False
    init_range: Size = 0.0
    """Weights and biases start uniform within plus or minus this; 0 sizes the range to each layer's inputs."""

    loss: Loss = "log"
    power: Power = 1.5
    """Of the Tweedie loss: 1 would be the Poisson loss, and 2 the gamma loss."""
    label_smoothing: Fraction = 0.0
    dropout: Fraction = 0.0
    level_dropout: Fraction = 0.0
    """The share of embedded categories' cells, and of words, that training leaves out."""

    optimiser: Optimiser = "adamw"
    learning_rate: Annotated[Size, Field(gt=0)] = 0.003
    momentum: Fraction = 0.9
    weight_decay: Size = 0.0
    schedule: Schedule = "cosine"
    rate_decay: Annotated[float, Field(gt=0, le=1)] = 0.98
    averaging: Fraction = 0.0
    precision: Precision = "float32"
    """Of training's large products and sigmoids. On a processor where bfloat16 is no faster, float32 stands in."""

    batch_size: Annotated[int, Field(ge=1)] = 128
    shuffle: bool = True
    epochs: Annotated[int, Field(ge=1, le=10_000_000)] = 40
    stopping: Literal["validation", "threshold", "none"] = "validation"
    patience: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of `epochs` that may pass without a better validation score."""
    threshold: Size = 0.00001

    @property
    def is_second_order(self) -> bool:
        return self.optimiser == "levenberg_marquardt"

    @property
    def log_link(self) -> bool:
        return self.loss in DEVIANCES

    @model_validator(mode="before")
    @classmethod
    def _without_shapes(cls, values: Any) -> Any:
        return {name: values[name] for name in values if name != "shapes"} if isinstance(values, dict) else values

    def as_space(self) -> dict[str, Any]:
        """As JSON that a study takes for its `[space]`, where a list of `units` alone would offer choices."""
        return self.model_dump(mode="json") | {"shapes": [list(self.units)]}

    @property
    def encoding(self) -> Encoding:
        return Encoding(*(getattr(self, name) for name in Encoding._fields))

    def in_effect(self) -> dict[str, Any]:
        """Without the settings that the others leave idle."""
        groups = {
            ("activation", "block", "dropout"): not self.units,
            ("activation",): self.block == "maxout",
            _FIRST_ORDER_ONLY: self.is_second_order,
            ("bins",): self.embedding == "none",
            ("frequency",): self.embedding != "periodic",
            ("power",): self.loss != "tweedie",
            ("rate_decay",): self.schedule != "exponential",
            ("patience",): self.stopping != "validation",
            ("threshold",): self.stopping != "threshold",
        }
        idle = {name for names, is_idle in groups.items() if is_idle for name in names}
        return {name: value for name, value in self if name not in idle}
