"""What a study takes over from its parent: its aims, and the configurations of its picks."""

from collections.abc import Iterator

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.phrases import listing
from bpsearch.model.study.problem import Lineage, Problem
from bpsearch.search.settings.keys import Settings
from bpsearch.storage.database.lineage import picked_trials, total_work
from bpsearch.storage.database.results import Results, Study

_WORK_SHARE = 0.2
"""Of the search that found them, the configurations may take this much to train. That of `best` is always trained."""


def find_parent(settings: Settings) -> Study:
    if settings.parent == settings.name:
        raise InputError(f"Study {settings.name!r} cannot be its own parent. Give it another name.", "parent")
    with Results(settings.database) as results:
        parent = results.study(settings.parent)
        if not parent.picks():
            raise InputError(f"Study {parent.name!r} has no complete trial to retrain. Run it first.", "parent")
    return parent


def with_parents_task(settings: Settings, parent: Study) -> Settings:
    """Other rows could otherwise turn a few distinct amounts into classes, or the other way round."""
    data = settings.data.model_copy(update={"task": settings.data.task or parent.problem.table.task})
    return settings.model_copy(update={"data": data})


def with_parents_aims(settings: Settings, parent: Study, schema: Schema) -> Settings:
    """The default metric and positive class depend on the rows, and would make old and new scores unlike."""
    old = parent.problem.table
    if (old.task, len(old.names("target"))) != (schema.task, len(schema.names("target"))):
        raise InputError(
            f"Study {parent.name!r} is a {parent.problem.head.description} of {listing(old.names('target'))}, so its "
            "networks do not suit this target. Run a new study.",
            "data.target",
        )
    positive = parent.identity["data.positive"]
    keeps_positive = settings.data.positive is None and len(schema.labels) == 2 and positive in schema.labels
    data = settings.data.model_copy(update={"positive": positive} if keeps_positive else {})
    search = settings.search.model_copy(update={"metric": settings.search.metric or parent.problem.head.metric})
    return settings.model_copy(update={"data": data, "search": search})


def with_budget_for(settings: Settings, n_starts: int) -> Settings:
    """Without a stated budget, the parent's configurations are trained, and nothing is searched."""
    if settings.search.trials or settings.search.time:
        return settings
    return settings.model_copy(update={"search": settings.search.model_copy(update={"trials": n_starts})})


def descended(problem: Problem, parent: Study) -> Problem:
    """With its parent on record, and notes on how the columns and classes differ from the parent's."""
    earlier = parent.problem.lineage
    search_work = max(total_work(parent), earlier.search_work if earlier else 0)
    starts: list[Hyperparameters] = []
    work = 0.0
    for trial in picked_trials(parent, len(earlier.starts) if earlier else 0):
        if not starts or work + trial.work <= _WORK_SHARE * search_work:
            work += trial.work
            starts.append(_suited(Hyperparameters.model_validate(trial.params), problem))
    lineage = Lineage(parent=parent.name, created=parent.created, starts=tuple(starts), search_work=search_work)
    notes = (*problem.notes, *_differences(parent.name, parent.problem.table, problem.table))
    return problem.model_copy(update={"lineage": lineage, "notes": notes})


def _suited(params: Hyperparameters, problem: Problem) -> Hyperparameters:
    """A loss for amounts above 0, say, does not suit a table that has come to hold negative ones."""
    head = problem.head
    return params if params.loss in head.losses else params.model_copy(update={"loss": head.default_loss})


def _differences(parent: str, old: Schema, new: Schema) -> Iterator[str]:
    pairs = {"inputs": (old.inputs, new.inputs), "classes": (old.labels, new.labels)}
    for kind, (before, after) in pairs.items():
        if added := [name for name in after if name not in before]:
            yield f"New {kind} since {parent!r}: {listing(added)}."
        if gone := [name for name in before if name not in after]:
            yield f"The {kind} of {parent!r} that this study lacks: {listing(gone)}."
    roles = {column.name: column.role for column in old.columns if column.name in old.inputs}
    for column in new.columns:
        if column.name in new.inputs and roles.get(column.name, column.role) != column.role:
            yield f"{column.name!r} is read as {column.role}, and was {roles[column.name]} in {parent!r}."
