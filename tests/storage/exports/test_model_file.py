import json
import pickle
from functools import reduce
from operator import getitem

import numpy as np
import pytest
import safetensors.numpy
import untrained
from python_examples import run_examples

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.words import terms_of
from bpsearch.storage.exports.formats import export_model
from bpsearch.storage.exports.model_file import model_from_bytes, model_to_bytes, read_model
from bpsearch.storage.tables import read_features

DESIGNS = (
    {"block": "residual", "activation": "silu", "embedding": "piecewise", "input_scale": True},
    {"block": "gated", "activation": "tanh", "scaling": "standard"},
    {"block": "maxout", "scaling": "max"},
    {"activation": "sigmoid", "loss": "squared"},
    {"activation": "relu"},
)


@pytest.fixture(scope="module")
def model():
    return untrained.model(untrained.table(), *DESIGNS)


@pytest.fixture
def parts(model):
    data = model_to_bytes(model)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return json.loads(header["__metadata__"]["bpsearch"]), safetensors.numpy.load(data)


def reloaded(description, tensors):
    return model_from_bytes(safetensors.numpy.save(tensors, {"bpsearch": json.dumps(description)}), "m")


def test_a_model_comes_back_bit_for_bit(model):
    loaded, features = model_from_bytes(model_to_bytes(model), "m"), read_features(untrained.new_rows(), model.schema)
    assert (loaded.schema, loaded.head, loaded.origin) == (model.schema, model.head, model.origin)
    assert np.array_equal(loaded.outputs(features), model.outputs(features))


@pytest.mark.parametrize(
    ("task", "rule"),
    [
        ("binary", {"positive": 0, "threshold": 0.45}),
        ("multiclass", {"class_factors": (1, 1.1, 0.9)}),
        ("regression", {}),
    ],
)
def test_the_forward_pass_in_the_docs(tmp_path, task, rule):
    model, rows = untrained.model(untrained.table(task), *DESIGNS, head=rule), untrained.new_rows()
    export_model(model, tmp_path / "m.safetensors")
    predict = run_examples("model-files.md")["predict"]
    predictions, probabilities = predict(tmp_path / "m.safetensors", untrained.plain_arrays(rows))
    outputs = model.outputs(read_features(rows, model.schema))
    if model.schema.labels:
        assert predictions.tolist() == model.head.columns(outputs)["prediction"].tolist()
        assert probabilities == pytest.approx(outputs, abs=1e-5)
    else:
        assert predictions == pytest.approx(outputs[:, 0], rel=1e-5)


@pytest.mark.parametrize(("head", "loss"), untrained.LINKS)
def test_the_docs_follow_links_and_trends(tmp_path, head, loss):
    model, rows = untrained.model(untrained.trending(), head=head, loss=loss), untrained.new_rows()
    export_model(model, tmp_path / "m.safetensors")
    predictions, _ = run_examples("model-files.md")["predict"](tmp_path / "m.safetensors", untrained.plain_arrays(rows))
    assert model.encoders[0].target[0].trends
    assert predictions == pytest.approx(model.outputs(read_features(rows, model.schema))[:, 0], rel=1e-5)


def test_the_docs_follow_derived_inputs_and_words(tmp_path):
    columns, rows = (untrained.interacting(seed) | {"note": untrained.worded(seed, 600)["note"]} for seed in (0, 1))
    rows["a"][0], rows["b"][1], rows["size"][2], rows["colour"][3], rows["note"][4] = None, 0, None, "tan", None
    model = untrained.model(columns, derived="both", embedding="piecewise")
    export_model(model, tmp_path / "m.safetensors")
    arrays = untrained.plain_arrays(rows)
    arrays["note"] = [terms_of(text) for text in arrays["note"]]
    predictions, _ = run_examples("model-files.md")["predict"](tmp_path / "m.safetensors", arrays)
    assert (model.encoders[0].derived, len(model.encoders[0].texts)) == ("both", 1)
    assert predictions == pytest.approx(model.outputs(read_features(rows, model.schema))[:, 0], rel=1e-4)


def test_values_outside_the_training_range_are_counted(model):
    columns = untrained.table()
    columns["a"][:3], columns["when"][0] = [99.0, -99.0, 0.0], np.datetime64("2031-05-06")
    surprises = model.surprises(read_features(columns, model.schema))
    assert {name: n for (name, kind), n in surprises.items() if kind == "outside"} == {"a": 2, "when": 1}


@pytest.mark.parametrize("length", [0, 7, 100, -1])
def test_a_cut_file_is_refused(model, length):
    with pytest.raises(InputError, match="cut short"):
        model_from_bytes(model_to_bytes(model)[:length], "m")


@pytest.mark.parametrize("data", [b"a,b\n1,2\n", pickle.dumps([1] * 9), safetensors.numpy.save({"w": np.ones(3)})])
def test_a_foreign_file_is_refused(data):
    with pytest.raises(InputError, match="not a bpsearch model file"):
        model_from_bytes(data, "m")


def test_a_newer_format_asks_for_an_upgrade(parts):
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        reloaded(parts[0] | {"format": 3}, parts[1])


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("members", 0, "architecture", "units"), [12, 41, 7]),
        (("members", 0, "architecture", "embedded", 0), 99),
        (("members", 0, "encoder"), 9),
        (("members", 0, "weight"), 2),
        (("encoders", 0, "flagged", 0), 99),
        (("encoders", 0, "cycles", 0, 1), 0),
        (("table", "labels"), ["only", "two"]),
        (("objective", "positive"), 5),
        (("objective", "class_factors"), [1, 2]),
        (("objective", "metric"), "rmse"),
    ],
)
def test_an_inconsistent_description_is_refused(parts, path, value):
    reduce(getitem, path[:-1], parts[0])[path[-1]] = value
    with pytest.raises(InputError, match="damaged"):
        reloaded(*parts)


@pytest.mark.parametrize(("name", "factor"), [("member0.knots", 0), ("member1.layer0.weights", np.nan)])
def test_impossible_tensors_are_refused(parts, name, factor):
    with pytest.raises(InputError, match="damaged"):
        reloaded(parts[0], parts[1] | {name: parts[1][name] * factor})


@pytest.mark.parametrize(("name", "message"), [("m.onnx", "for an ONNX runtime"), ("m.safetensors", "Cannot read")])
def test_a_wrong_path_is_explained(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_model(tmp_path / name)
