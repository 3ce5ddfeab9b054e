"""A copy of each trial in Optuna's own tables, for `optuna.load_study` and optuna-dashboard. Ours are the truth."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

import optuna
from optuna.trial import FrozenTrial

from bpsearch.model.errors import InputError
from bpsearch.storage.database.connection import BUSY_SECONDS, Database
from bpsearch.storage.database.locks import setup_lock
from bpsearch.storage.database.records import Trial

_OWNER = "bpsearch_study"


class Mirror:
    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
        options = {"connect_args": {"timeout": BUSY_SECONDS}} if database.path else {"pool_pre_ping": True}
        with setup_lock(database), self._explaining():
            self._storage = optuna.storages.RDBStorage(database.url.render_as_string(hide_password=False), options)

    def close(self) -> None:
        self._storage.remove_session()
        self._storage.engine.dispose()

    def check_free(self) -> None:
        """Refuses to take the name of a study that someone ran with Optuna itself."""
        with self._explaining(), suppress(KeyError):
            study = optuna.load_study(study_name=self._name, storage=self._storage)
            if _OWNER not in study.user_attrs and study.get_trials(deepcopy=False):
                raise InputError(
                    f"{self._database.name} holds an Optuna study {self._name!r}. Choose another name.", "name"
                )

    def delete(self) -> None:
        with self._explaining(), suppress(KeyError):
            optuna.delete_study(study_name=self._name, storage=self._storage)

    def mend(
        self,
        direction: Literal["maximize", "minimize"],
        trials: Sequence[Trial],
        convert: Callable[[Trial], FrozenTrial],
    ) -> None:
        """Adds the trials that a kill kept from being copied."""
        with self._explaining():
            self._study = optuna.create_study(
                study_name=self._name, storage=self._storage, direction=direction, load_if_exists=True
            )
            self._study.set_user_attr(_OWNER, self._name)
            copied = self._storage.get_n_trials(self._storage.get_study_id_from_name(self._name))
        if copied > len(trials):
            self.delete()
            return self.mend(direction, trials, convert)
        for trial in trials[copied:]:
            self.add(convert(trial))

    def add(self, trial: FrozenTrial) -> None:
        with self._explaining():
            self._study.add_trial(trial)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        with self._database.explaining():
            try:
                yield
            except optuna.exceptions.StorageInternalError as error:
                raise error.__cause__ or error from None
