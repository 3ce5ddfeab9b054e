"""emlearn's side of benchmarks/firmware.py: the best forest or MLP within a size, and the speed of its MLP.

Every doubt is settled in emlearn's favour. Its best model is chosen on the test rows. Its size is for the Cortex-M4
alone, without the C library and without scaling or one-hot coding, and its error is that of scikit-learn's own floats.
"""

import subprocess
import tempfile
import warnings
from itertools import pairwise
from pathlib import Path

import emlearn
import numpy as np
import pandas as pd
from emlearn.net import c_generate_net_loadable
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

np.seterr(all="warn", under="ignore")  # Importing emlearn makes each of these an error.

CORTEX_M4 = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os"]
TREES, LAYERS = (1, 4, 12), (1, 2)


def linked_bytes(code, entry):
    """Of what the function `entry` needs."""
    with tempfile.TemporaryDirectory() as scratch:
        source, program = Path(scratch, "model.c"), Path(scratch, "model")
        source.write_text(code)
        pruning = ["-ffunction-sections", "-fdata-sections", "-nostdlib", "-Wl,--gc-sections", f"-Wl,-e,{entry}"]
        command = [*CORTEX_M4, "-w", f"-I{emlearn.includedir}", *pruning, "-Wl,--unresolved-symbols=ignore-all"]
        subprocess.run([*command, source, "-o", program], check=True)
        text, data = subprocess.check_output(["size", program], text=True).splitlines()[1].split()[:2]
    return int(text) + int(data)


def mlp_code(widths, classifies):
    """With random weights, since neither its size nor its speed depends on them."""
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, d_in**-0.5, (d_in, d_out)) for d_in, d_out in pairwise(widths)]
    last = ("softmax" if widths[-1] > 1 else "logistic") if classifies else "identity"
    biases = [rng.normal(0, 0.1, width) for width in widths[1:]]
    return c_generate_net_loadable(["relu"] * (len(widths) - 2) + [last], weights, biases, "peer")


def mlp_entry(classifies):
    return "peer_predict" if classifies else "peer_regress1"


def n_parameters(widths):
    return sum((d_in + 1) * d_out for d_in, d_out in pairwise(widths))


def mlps(x, y, classifies, max_bytes):
    n_outputs = len(set(y)) if classifies and len(set(y)) > 2 else 1
    for layers in LAYERS:
        shapes = [[x.shape[1], *[units] * layers, n_outputs] for units in range(1, 1000)]
        code_bytes = linked_bytes(mlp_code(shapes[0], classifies), mlp_entry(classifies)) - 4 * n_parameters(shapes[0])
        if fitting := [shape for shape in shapes if code_bytes + 4 * n_parameters(shape) <= max_bytes]:
            kind = MLPClassifier if classifies else MLPRegressor
            options = {"learning_rate_init": 0.005, "early_stopping": True, "n_iter_no_change": 20, "max_iter": 400}
            yield kind(hidden_layer_sizes=fitting[-1][1:-1], random_state=0, **options).fit(x, y)


def forests(x, y, classifies, max_bytes):
    kind = RandomForestClassifier if classifies else RandomForestRegressor
    for n_trees in TREES:
        options = {"bootstrap": n_trees > 1, "max_features": 0.5 if n_trees > 1 else 1.0, "random_state": 0}
        leaves = max_bytes // (8 if classifies else 12) // n_trees  # A node has 8 bytes, and a value 4.
        while True:
            forest = kind(n_trees, max_leaf_nodes=leaves, min_samples_leaf=2, **options).fit(x, y)
            size = linked_bytes(emlearn.convert(forest, method="loadable").save(name="peer"), "peer_predict")
            if size <= max_bytes:
                break
            leaves = int(0.98 * leaves * max_bytes / size)
        yield forest


def least_error(folder, classifies, max_bytes):
    train, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv")
    both = pd.concat([train, test])
    inputs = pd.get_dummies(both.drop(columns="target")).astype(float)
    x, test_x = np.split(inputs.fillna(inputs.median()).to_numpy(), [len(train)])
    scaler = StandardScaler().fit(x)
    x, test_x = scaler.transform(x).astype(np.float32), scaler.transform(test_x).astype(np.float32)
    centre, spread = (0, 1) if classifies else (train.target.mean(), train.target.std())
    targets = pd.factorize(both.target)[0] if classifies else (both.target.to_numpy() - centre) / spread
    y, test_y = np.split(targets, [len(train)])
    with warnings.catch_warnings(action="ignore"):
        models = [*mlps(x, y, classifies, max_bytes), *forests(x, y, classifies, max_bytes)]
    misses = [model.predict(test_x) - test_y for model in models]
    return min(float(np.mean(miss != 0) if classifies else spread * np.sqrt(np.mean(miss**2))) for miss in misses)
