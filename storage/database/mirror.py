"""A copy of each trial in Optuna's own tables, for `optuna.load_study` and optuna-dashboard. Ours are the truth."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import optuna
from optuna.trial import FrozenTrial

from bpsearch.model.errors import InputError
from bpsearch.model.study.trial import Trial
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.engines import BUSY_SECONDS, POSTGRESQL_OPTIONS
from bpsearch.storage.database.locks import setup_lock

_OWNER, _SPACE = "bpsearch_study", "bpsearch_space"
# On SQLite, Optuna commits this apart from its table, and never adds it if a kill came between the two.
_UNIQUE_NAMES = "CREATE UNIQUE INDEX IF NOT EXISTS ix_studies_study_name ON studies (study_name)"


class Mirror:
    """Other programs may change Optuna's tables, so a failure here is reported once, and never ends a run."""

    def __init__(self, database: Database, name: str, report: Callable[[str], None]) -> None:
        self._name, self._report, self._database = name, report, database
        self._storage: optuna.storages.RDBStorage | None = None
        self._study: optuna.Study | None = None
        self._is_taken = False
        options = {"connect_args": {"timeout": BUSY_SECONDS}} if database.path else POSTGRESQL_OPTIONS
        with self._forgiving(), setup_lock(database):
            storage = optuna.storages.RDBStorage(database.url.render_as_string(hide_password=False), options)
            self._storage = storage
            if database.path:
                with database.writing() as connection:
                    connection.exec_driver_sql(_UNIQUE_NAMES)
            if name in optuna.get_all_study_names(storage):
                study = optuna.load_study(study_name=name, storage=storage)
                self._is_taken = _OWNER not in study.user_attrs and bool(study.get_trials(deepcopy=False))
                self._study = None if self._is_taken else study

    def close(self) -> None:
        if self._storage:
            self._storage.remove_session()
            self._storage.engine.dispose()
        self._storage = self._study = None

    def check_free(self) -> None:
        """Refuses to take the name of a study that someone ran with Optuna itself."""
        if self._is_taken:
            raise InputError(
                f"{self._database.name} holds an Optuna study {self._name!r}. Choose another name.", "name"
            )

    def delete(self) -> None:
        with self._forgiving():
            if self._storage and self._study:
                optuna.delete_study(study_name=self._name, storage=self._storage)
        self._study = None

    def mend(
        self,
        direction: Literal["maximize", "minimize"],
        trials: Sequence[Trial],
        convert: Callable[[Trial], FrozenTrial],
        space: Mapping[str, Any],
    ) -> None:
        """Adds the trials that were not copied, or starts again if the copy is not of these trials in this space.

        Optuna lets no setting change its choices within a study.
        """
        with self._forgiving():
            is_same_space = self._study and self._study.user_attrs.get(_SPACE) == space
            copied = self._count_copied(trials, convert) if is_same_space else 0
            if not copied:
                self.delete()
            if self._storage and not self._is_taken:
                self._study = optuna.create_study(
                    study_name=self._name, storage=self._storage, direction=direction, load_if_exists=True
                )
                self._study.set_user_attr(_OWNER, self._name)
                self._study.set_user_attr(_SPACE, space)
                self._study.add_trials(map(convert, trials[copied:]))

    def add(self, trial: Trial, convert: Callable[[Trial], FrozenTrial]) -> None:
        with self._forgiving():
            if self._storage and self._study:
                # By name, since SQLite gives the id of a study that someone has deleted to the next one.
                self._storage.create_new_trial(self._storage.get_study_id_from_name(self._name), convert(trial))

    def _count_copied(self, trials: Sequence[Trial], convert: Callable[[Trial], FrozenTrial]) -> int:
        if not (self._storage and self._study):
            return 0
        study_id = self._storage.get_study_id_from_name(self._name)
        count = self._storage.get_n_trials(study_id)
        if not 0 < count <= len(trials):
            return 0
        last = self._storage.get_trial(self._storage.get_trial_id_from_study_id_trial_number(study_id, count - 1))
        expected = convert(trials[count - 1])
        return count if (last.params, last.values) == (expected.params, expected.values) else 0

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.close()
            reason = str(error.__cause__ or error).partition("\n")[0].rstrip(".")
            self._report(
                f"Warning: Optuna's copy of the study could not be updated ({reason}). "
                "The results do not depend on it, and the next run mends it."
            )
