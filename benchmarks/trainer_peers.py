"""The same training work, written for each library as its expert would.

Each function takes a `Work` and returns a function that trains all the networks and returns their mean loss over the
last epoch. Whatever can be prepared once is prepared outside that function.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

from bpsearch.model.heads import HEADS, Aims, Truth
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.features import Features, RawRows
from bpsearch.model.inputs.schema import Column, Schema
from bpsearch.model.network.hyperparameters import Encoding, Hyperparameters
from bpsearch.model.network.trainer import train
from bpsearch.model.network.training_set import TrainingSet

NETWORKS, RATE, BETAS, EPSILON = 8, 0.001, (0.9, 0.95), 1e-8


@dataclass(frozen=True)
class Work:
    """One output means regression with squared error; more mean classes with log loss."""

    sizes: tuple[int, ...]
    batch: int
    rows: int
    epochs: int
    activation: str = "relu"
    optimiser: str = "adamw"
    precision: str = "float32"
    """Of the passes. Weights, losses and optimisers stay in float32."""

    @cached_property
    def data(self):
        rng = np.random.default_rng(0)
        x = rng.normal(size=(self.rows, self.sizes[0])).astype(np.float32)
        z = x @ rng.normal(size=(self.sizes[0], self.sizes[-1])).astype(np.float32)
        return x, z.argmax(axis=1) if self.sizes[-1] > 1 else z[:, 0] / z.std()

    @property
    def flops(self):
        """Three products a layer, but for the first, whose inputs need no gradient."""
        products = 3 * sum(a * b for a, b in pairwise(self.sizes)) - self.sizes[0] * self.sizes[1]
        return 2 * products * self.rows * self.epochs * NETWORKS

    def stacked_weights(self):
        rng = np.random.default_rng(0)
        return [
            [(rng.uniform(-1, 1, (NETWORKS, rows, b)) * np.sqrt(3 / a)).astype(np.float32) for rows in (a, 1)]
            for a, b in pairwise(self.sizes)
        ]


def training_set(x, y, n_classes, scaling="none"):
    columns = tuple(Column(name=str(j), role="numeric") for j in range(x.shape[1]))
    schema = Schema(columns=columns, task="classification" if n_classes else "regression")
    features = Features(x.astype(float), np.empty((len(x), 0), np.int32), ())
    truth = Truth(y, np.ones(len(x)))
    head = HEADS[schema.task].settle(tuple(map(str, range(n_classes))), Aims(), truth)
    raw = RawRows(features)
    encoder = Encoder.fit(schema, features, np.arange(len(x)), Encoding(scaling), head.fit_scale(truth, raw))
    rows = head.encode(encoder.encode(features), truth, encoder.target, raw)
    return TrainingSet(encoder, rows, head.n_outputs, head.classifies)


def bpsearch_networks(data, params, count):
    def run():
        rngs = map(np.random.default_rng, range(count))
        trained = [train(data.initialise(params, rng), params, data.rows, data.rows.emptied(), rng) for rng in rngs]
        return np.mean([network.losses[-1, 0] for network in trained])

    return run


def with_bpsearch(work):
    classifies = work.sizes[-1] > 1
    params = Hyperparameters(
        units=work.sizes[1:-1],
        activation=work.activation,
        loss="log" if classifies else "squared",
        optimiser=work.optimiser,
        learning_rate=RATE,
        schedule="constant",
        precision=work.precision,
        batch_size=work.batch,
        epochs=work.epochs,
    )
    return bpsearch_networks(training_set(*work.data, work.sizes[-1] * classifies), params, NETWORKS)


def sklearn_networks(x, y, count, **options):
    def run():
        with warnings.catch_warnings(action="ignore"):  # It warns that the epochs ran out.
            return np.mean([MLPClassifier(alpha=0, random_state=s, **options).fit(x, y).loss_ for s in range(count)])

    return run


def with_sklearn(work):
    options = {"batch_size": work.batch, "max_iter": work.epochs, "learning_rate_init": RATE, "beta_2": BETAS[1]}
    return sklearn_networks(*work.data, NETWORKS, hidden_layer_sizes=work.sizes[1:-1], **options)


def with_torch(work):
    torch.set_num_threads(1)
    (x, y), initial = map(torch.from_numpy, work.data), work.stacked_weights()

    def run():
        layers = [[torch.tensor(array, requires_grad=True) for array in layer] for layer in initial]
        optimiser = torch.optim.Adam([p for layer in layers for p in layer], RATE, BETAS, EPSILON, fused=True)
        for _ in range(work.epochs):
            order, total = torch.randperm(work.rows), 0
            for h, target in zip(x[order].split(work.batch), y[order].split(work.batch), strict=True):
                h = h.expand(NETWORKS, -1, -1)
                with torch.autocast("cpu", enabled=work.precision == "bfloat16"):
                    for w, b in layers[:-1]:
                        h = torch.baddbmm(b, h, w).relu_()
                    logits = torch.baddbmm(layers[-1][1], h, layers[-1][0]).flatten(0, 1)
                loss = torch.nn.functional.cross_entropy(logits.float(), target.repeat(NETWORKS))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.detach()
        return float(total) * work.batch / work.rows

    return run


def with_jax(work):
    """All networks see the rows in one order, which spares JAX a gather that bpsearch pays for."""
    activation = {"relu": jax.nn.relu, "tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid, "silu": jax.nn.silu}[
        work.activation
    ]
    (x, y), initial = map(jnp.asarray, work.data), jax.tree.map(jnp.asarray, work.stacked_weights())

    def loss(layers, h, target):
        layers, h = jax.tree.map(lambda array: array.astype(work.precision), (layers, h))
        for w, b in layers[:-1]:
            h = activation(h @ w + b)
        z = (h @ layers[-1][0] + layers[-1][1]).astype("float32")
        if work.sizes[-1] == 1:
            return jnp.mean((z[:, 0] - target) ** 2) / 2
        return -jnp.mean(jnp.sum(jax.nn.log_softmax(z) * jax.nn.one_hot(target, z.shape[1]), axis=1))

    def step(state, batch):
        p, m, v, t = state
        value, g = jax.value_and_grad(loss)(p, *batch)
        if work.optimiser == "sgd":
            m = jax.tree.map(lambda m, g: BETAS[0] * m + g, m, g)
            return (jax.tree.map(lambda p, m: p - RATE * m, p, m), m, v, t), value
        m = jax.tree.map(lambda m, g: BETAS[0] * m + (1 - BETAS[0]) * g, m, g)
        v = jax.tree.map(lambda v, g: BETAS[1] * v + (1 - BETAS[1]) * g * g, v, g)
        rate = RATE * jnp.sqrt(1 - BETAS[1] ** t) / (1 - BETAS[0] ** t)
        return (jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + EPSILON), p, m, v), m, v, t + 1), value

    def one_network(layers, x, y, orders):
        zeros = jax.tree.map(jnp.zeros_like, layers)
        state, losses = jax.lax.scan(lambda s, rows: step(s, (x[rows], y[rows])), (layers, zeros, zeros, 1.0), orders)
        return state[0], losses[-work.rows // work.batch :].mean()

    compiled = jax.jit(jax.vmap(one_network, in_axes=(0, None, None, None)))

    def run():
        rng = np.random.default_rng(0)
        orders = np.concatenate([rng.permutation(work.rows) for _ in range(work.epochs)]).reshape(-1, work.batch)
        return float(np.mean(jax.block_until_ready(compiled(initial, x, y, orders))[1]))

    return run
