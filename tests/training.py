"""Encoded sample rows, and a short way to train on them."""

import numpy as np
import samples

from bpsearch.model.heads import HEADS, Aims, Truth
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.features import RawRows
from bpsearch.model.network.hyperparameters import Encoding
from bpsearch.model.network.trainer import train
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.storage.tables import ReadOptions, read_table


def training_set(task, n=150, dtype=np.float64, seed=0):
    table = read_table(samples.columns(task, n, seed), "y", ReadOptions(categorical=["town"]))
    truth = Truth(table.targets, np.random.default_rng(seed).uniform(0.5, 1.5, n))
    head = HEADS[table.schema.task].settle(table.schema.labels, Aims(), truth)
    raw = RawRows(table.features)
    encoder = Encoder.fit(table.schema, table.features, np.arange(n), Encoding(), head.fit_scale(truth, raw))
    rows = head.encode(encoder.encode(table.features, dtype=dtype), truth, encoder.target, raw)
    return TrainingSet(encoder, rows, head.n_outputs, head.classifies)


def fit(data, params, network=None, validation=None, seed=0, **options):
    rng = np.random.default_rng(seed)
    network = network or data.initialise(params, rng)
    return train(network, params, data.rows, validation or data.rows.emptied(), rng, **options)
