import json
from dataclasses import replace
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pytest
import samples
import untrained
from python_examples import run_examples

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.model.network.hyperparameters import Activation, Block, Scaling
from bpsearch.storage.exports.formats import export_model
from bpsearch.storage.exports.onnx.check import check_onnx
from bpsearch.storage.exports.onnx.conversion import model_to_onnx
from bpsearch.storage.tables import read_features

MIXED = (
    {"embedding": "piecewise", "block": "residual", "input_scale": True},
    {"scaling": "standard", "units": ()},
    {"scaling": "max", "activation": "tanh"},
)


@pytest.fixture
def exported(tmp_path):
    def export(model):
        export_model(model, tmp_path / "model.onnx")
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        return onnxruntime.InferenceSession(tmp_path / "model.onnx")

    return export


@pytest.fixture
def agreed(exported):
    """Asserts that onnxruntime gives the model's results, and returns its predictions."""

    def compare(model, columns=None):
        columns, session = columns or untrained.new_rows(), exported(model)
        arrays = untrained.plain_arrays(columns)
        predictions, *rest = session.run(None, {each.name: arrays[each.name] for each in session.get_inputs()})
        outputs = model.outputs(read_features(columns, model.schema))
        assert np.ptp(outputs, axis=0).min() > 1e-3
        if model.schema.labels:
            np.testing.assert_allclose(rest[0], outputs, rtol=0, atol=1e-5)
            assert predictions.tolist() == model.head.columns(outputs)["prediction"].tolist()
        else:
            np.testing.assert_allclose(predictions, outputs[:, 0], rtol=0, atol=1e-5 * outputs.std())
        return predictions

    return compare


@pytest.mark.parametrize("embedding", ["none", "piecewise"])
@pytest.mark.parametrize("activation", get_args(Activation))
@pytest.mark.parametrize("block", get_args(Block))
def test_every_architecture_agrees(agreed, block, activation, embedding):
    agreed(untrained.model(untrained.table(), block=block, activation=activation, embedding=embedding, bins=48))


@pytest.mark.parametrize("scaling", get_args(Scaling))
def test_every_scaling_agrees(agreed, scaling):
    model = untrained.model(untrained.table(), scaling=scaling, input_scale=True, activation="tanh")
    (encoder,) = model.encoders
    assert (len(encoder.cycles), encoder.flagged) == (3, (1, 2))
    assert [levels.pooled for levels in encoder.categories] == [False, True]
    agreed(model)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_an_ensemble_with_several_encoders_agrees(agreed, task):
    agreed(untrained.model(untrained.table(task), *MIXED))


@pytest.mark.parametrize("inputs", [("a", "b", "size", "colour", "town"), ("colour", "town")])
def test_derived_inputs_agree(agreed, inputs):
    columns = untrained.interacting()
    model = untrained.model({name: columns[name] for name in (*inputs, "y")}, derived="both", embedding="piecewise")
    assert model.encoders[0].derived == ("both" if "a" in inputs else "crosses")
    new = untrained.interacting(seed=1)
    new["a"][:3], new["b"][:3], new["size"][3:5], new["colour"][5:7] = [0, 1, None], [0, 0, 1], [None, 9], [None, "tan"]
    agreed(model, {name: new[name] for name in inputs})


@pytest.mark.parametrize("inputs", [("a", "note", "colour"), ("note",)])
def test_words_agree_when_split_as_the_manual_says(exported, inputs):
    terms_input = run_examples("onnx.md", containing="def terms")["terms_input"]
    columns = untrained.worded()
    model = untrained.model({name: columns[name] for name in (*inputs, "y")}, *MIXED, reading={"text": ("note",)})
    new = {name: untrained.worded(seed=1)[name] for name in inputs}
    new["note"][:4] = [None, "?!", "GRÖSSE Größe 東京タワー", " ".join(new["note"])]
    arrays = untrained.plain_arrays(new)
    _, probabilities = exported(model).run(None, arrays | {"note": terms_input(arrays["note"])})
    np.testing.assert_allclose(probabilities, model.outputs(read_features(new, model.schema)), rtol=0, atol=1e-5)
    assert np.ptp(probabilities, axis=0).min() > 1e-3


def test_the_graph_has_no_node_for_each_column():
    def n_nodes(width):
        columns = samples.columns(n=40)
        wide = {f"{name}{j}": columns[name] for name in ("a", "colour") for j in range(width)}
        model = untrained.model(wide | {"y": columns["y"]}, embedding="piecewise")
        return len(onnx.load_from_string(model_to_onnx(model)).graph.node)

    assert n_nodes(2) == n_nodes(20)


def test_columns_of_unlike_lengths_are_refused(exported):
    columns = samples.columns()
    session = exported(untrained.model({name: columns[name] for name in ("a", "b", "y")}))
    with pytest.raises(Exception, match=r"(?i)concat"):
        session.run(None, {"a": np.ones(1), "b": np.ones(3)})


@pytest.mark.parametrize("bias", [0, -30])
def test_sigmoid_outputs_agree_even_when_all_are_tiny(agreed, bias):
    model = untrained.model(untrained.table(), loss="squared", units=())
    model.members[0].network.tensors()["layer0.biases"][:] += bias
    agreed(model)


@pytest.mark.parametrize(
    ("task", "rule"),
    [
        ("binary", {"positive": 0, "threshold": 0.3}),
        ("binary", {"positive": 1, "threshold": 0.3}),
        ("multiclass", {"class_factors": (0.5, 1, 3)}),
    ],
)
def test_the_decision_rule_is_in_the_graph(agreed, task, rule):
    plain, ruled = (untrained.model(untrained.table(task), units=(), head=each) for each in ({}, rule))
    assert (agreed(plain) != agreed(ruled)).sum() > 10


@pytest.mark.parametrize(("head", "loss"), untrained.LINKS)
def test_links_and_trends(agreed, head, loss):
    columns = untrained.trending()
    assert agreed(untrained.model(columns, head=head, loss=loss))[6] > max(columns["y"])


@pytest.mark.parametrize("clip", [True, False])
def test_regression_is_clipped_if_asked(agreed, clip):
    columns = untrained.table("regression")
    model = untrained.model(columns, units=(), init_range=2, head={"clip": clip})
    assert (agreed(model).max() == max(columns["y"])) == clip


@pytest.mark.parametrize("inputs", [["a"], ["colour"], ["when"]])
def test_tables_of_one_kind_of_column(agreed, inputs):
    columns = untrained.table()
    agreed(untrained.model({name: columns[name] for name in (*inputs, "y")}, embedding="piecewise"))


def test_markers_and_spellings_are_read_as_predict_reads_them(agreed):
    columns = samples.columns() | {"flag": ["True", "False", None] * 80, "grade": ["1", "2", "3", None] * 60}
    model = untrained.model(columns, reading={"missing": [-999, "unknown"], "categorical": ["grade"]})
    columns["b"][:2] = -999, -998
    columns["flag"][:4] = "TRUE", "false", "NA", "unknown"
    columns["grade"][:3] = "2.0", " 3", "-999"
    agreed(model, columns)


def test_the_interface(exported):
    session = exported(untrained.model(untrained.table(), *MIXED, reading={"ignore": ["a"]}))
    assert [(each.name, each.type, each.shape) for each in (*session.get_inputs(), *session.get_outputs())] == [
        ("b", "tensor(double)", ["rows"]),
        ("colour", "tensor(string)", ["rows"]),
        ("town", "tensor(string)", ["rows"]),
        ("when", "tensor(double)", ["rows"]),
        ("prediction", "tensor(string)", ["rows"]),
        ("probabilities", "tensor(float)", ["rows", 3]),
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == ["high", "low", "mid"]
    arrays = untrained.plain_arrays(untrained.new_rows())
    for n in (0, 1):
        outputs = session.run(None, {each.name: arrays[each.name][:n] for each in session.get_inputs()})
        assert [output.shape for output in outputs] == [(n,), (n, 3)]


def test_versions_are_those_that_old_runtimes_load():
    graph = onnx.load_from_string(model_to_onnx(untrained.model(untrained.table())))
    assert graph.ir_version == 8
    assert {each.domain: each.version for each in graph.opset_import} == {"": 17, "ai.onnx.ml": 3}


def test_column_names_cannot_collide_with_the_graphs_own(exported):
    names = ["prediction", "input_prediction", "v0", "größe (m²)", "y"]
    session = exported(untrained.model(dict(zip(names, samples.columns().values(), strict=True))))
    assert [each.name for each in session.get_inputs()] == ["input_input_prediction", *names[1:4]]


@pytest.mark.parametrize("task", ["multiclass", "regression"])
@pytest.mark.parametrize("design", [{"block": "gated", "units": (64,) * 8}, {"scaling": "none", "init_range": 3}])
def test_the_check_allows_rounding_that_a_network_magnifies(exported, task, design):
    exported(untrained.model(untrained.table(task), head={"clip": False} if task == "regression" else {}, **design))


@pytest.mark.parametrize("task", ["multiclass", "regression"])
@pytest.mark.parametrize("tensor", ["layer3.biases", "category1", "pieces"])
def test_the_check_catches_one_wrong_parameter(task, tensor):
    model = untrained.model(untrained.table(task), embedding="piecewise")
    data = model_to_onnx(model)
    model.members[0].network.tensors()[tensor].flat[0] += 0.01
    with pytest.raises(BPSearchError, match="disagrees with the model"):
        check_onnx(model, data)


def test_the_check_catches_a_wrong_threshold():
    model = untrained.model(untrained.table("binary"), units=())
    other = replace(model, head=model.head.model_copy(update={"positive": 1, "threshold": 0.4}))
    with pytest.raises(BPSearchError, match="disagrees with the model"):
        check_onnx(model, model_to_onnx(other))


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"must end in \.safetensors, \.onnx or \.c"):
        export_model(untrained.model(samples.columns()), tmp_path / "model.pkl")
    assert not list(tmp_path.iterdir())


def test_the_example_in_the_docs(exported, tmp_path, monkeypatch):
    model = untrained.model(untrained.table())
    exported(model)
    monkeypatch.chdir(tmp_path)
    names = run_examples("onnx.md")
    row = {"a": 0.3, "b": 41, "colour": "red", "town": "t7", "when": "2024-05-01T09:30"}
    assert names["probabilities"][:1] == pytest.approx(model.outputs(read_features(row, model.schema)), abs=1e-5)
    assert names["labels"] == ["high", "low", "mid"]
