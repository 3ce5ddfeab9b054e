"""Imported once by the process that `processes.py` forks its commands from."""

import gc

import alembic.command  # noqa: F401
import optuna.storages._rdb.models  # noqa: F401
import processes  # noqa: F401
import samples  # noqa: F401
import servers  # noqa: F401

import bpsearch.cli  # noqa: F401
from bpsearch.search.running.job import load_kernels

load_kernels()
gc.freeze()
