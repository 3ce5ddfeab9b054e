import re
from dataclasses import replace
from itertools import cycle
from typing import get_args

import compiled
import numpy as np
import pytest
import untrained

from bpsearch.model.errors import InputError
from bpsearch.model.heads import Aims, settle_head
from bpsearch.model.model import Member, Model
from bpsearch.model.network.hyperparameters import Activation, Block, Hyperparameters, Scaling
from bpsearch.model.prediction import predict, with_intervals
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.encoding import training_set
from bpsearch.search.data.parts import Part
from bpsearch.search.data.validation import Fold, Validation
from bpsearch.search.finishing.spreads import with_spreads
from bpsearch.storage.exports.c import files
from bpsearch.storage.exports.c.conversion import convert
from bpsearch.storage.exports.c.routines import ROUTINES
from bpsearch.storage.exports.c.weights import in_eight_bits
from bpsearch.storage.exports.formats import export_model
from bpsearch.storage.tables import ReadOptions, read_features, read_table

SANITIZED = ("gcc", "-std=c99", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
CPP = ("g++", "-std=c++11", "-x", "c++")
EVERY_DESIGN = [
    {"block": block, "activation": activation, "scaling": scaling, "embedding": embedding, "input_scale": scale}
    for block, activation, scaling, embedding, scale in zip(
        get_args(Block) * 2,
        cycle(get_args(Activation)[::-1]),
        cycle(scaling for scaling in get_args(Scaling) if scaling != "none"),
        cycle(["none", "piecewise", "piecewise"]),
        cycle([True, False, False]),
    )
] + [{"units": (), "loss": "squared"}, {"activation": "sigmoid"}]


def eight_bit(model):
    return replace(model, members=tuple(each._replace(network=in_eight_bits(each.network)) for each in model.members))


def only(columns, *names):
    return {name: columns[name] for name in (*names, "y") if name in columns}


def as_floats(columns):
    """With dates that a float holds exactly, so that Python and C are given the same."""
    if "when" not in columns:
        return columns
    seconds = untrained.plain_arrays(columns)["when"].astype(np.float32)
    return columns | {"when": np.array([None if np.isnan(each) else int(each) for each in seconds], "datetime64[s]")}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "model.c"


@pytest.fixture
def agreed(source):
    """Asserts that the compiled file gives the model's results."""

    def compare(model, columns=None, compiler=("gcc", "-std=c99")):
        columns = as_floats(columns or only(untrained.new_rows(), *model.schema.inputs))
        export_model(model, source)
        outputs, results, labels = compiled.predict(source, model.schema, untrained.plain_arrays(columns), compiler)
        expected = model.outputs(read_features(columns, model.schema))
        assert np.ptp(expected, axis=0).min() > 1e-3
        np.testing.assert_allclose(outputs, expected, rtol=0, atol=2e-5 * np.abs(expected).max())
        if model.head.labels:
            assert labels == model.head.columns(expected)["prediction"].tolist()
        else:
            assert not results.any()

    return compare


@pytest.fixture(scope="module")
def everything():
    model = untrained.model(untrained.table(), *EVERY_DESIGN, reading={"missing": ["-999"]})
    return replace(model, head=model.head.model_copy(update={"class_factors": (0.7, 1, 1.5)}))


def test_every_architecture_and_scaling_agrees_under_sanitizers(agreed, everything):
    rows = untrained.new_rows()
    rows["a"][7:10] = [-999, 1e30, -1e30]
    agreed(everything, rows, SANITIZED)


@pytest.mark.skipif(not compiled.CAN_EMULATE, reason="needs arm-none-eabi-gcc and qemu-system-arm")
def test_every_architecture_agrees_on_an_emulated_cortex_m4(agreed, everything):
    agreed(eight_bit(everything), compiler=compiled.EMULATED)


def test_eight_bit_weights_agree_as_cpp_and_take_a_quarter_of_the_room(agreed, everything):
    agreed(eight_bit(everything), compiler=CPP)
    wide = untrained.model(untrained.table(), units=(200, 200))
    assert convert(eight_bit(wide)).program.flash_bytes < 0.27 * convert(wide).program.flash_bytes


@pytest.mark.parametrize(
    ("task", "rule", "names"),
    [
        ("binary", {"positive": 0, "threshold": 0.4}, ["colour", "town"]),
        ("regression", {}, ["a", "b"]),
        ("regression", {"clip": False}, ["when"]),
    ],
)
def test_each_head_agrees_whatever_kinds_of_input_it_lacks(agreed, task, rule, names):
    agreed(untrained.model(only(untrained.table(task), *names), head=rule, units=(5,), init_range=2.0))


@pytest.mark.parametrize(("head", "loss"), untrained.LINKS)
def test_trends_and_links_agree(agreed, head, loss):
    model = untrained.model(untrained.trending(), head=head, loss=loss, units=(5,))
    assert model.encoders[0].target[0].trends
    agreed(model)


def test_derived_inputs_agree(agreed):
    model = untrained.model(untrained.interacting(), derived="both", units=(5,), embedding="piecewise")
    assert model.encoders[0].derived == "both"
    rows = untrained.interacting(seed=1)
    rows["a"][:3], rows["b"][1:4], rows["size"][5], rows["town"][6:8] = [None, 0, 1], [0, 0, None], None, [None, "new"]
    agreed(model, {name: rows[name] for name in model.schema.inputs}, SANITIZED)


def several(columns, aims=(), **reading):
    """An untrained model of the targets u and v, with the rows that it was fitted to."""
    table = read_table(columns, ["u", "v"], ReadOptions(**reading))
    part = Part(table, np.arange(len(table)))
    head = settle_head(table.schema, Aims(**dict(aims)), part.truth)
    params = Hyperparameters(units=(5,), loss=head.default_loss, init_range=0.8)
    data = training_set(part, head, params.encoding)
    member = Member(data.initialise(params, np.random.default_rng(0)), data.encoder, 1)
    return Model(table.schema, head, (member,)), part


def test_several_targets_with_an_exposure_and_intervals_agree(source):
    rng = np.random.default_rng(0)
    sample = untrained.table()
    columns = {"years": rng.uniform(0.5, 2, 240).round(2).tolist(), "a": sample["a"], "colour": sample["colour"]}
    targets = {"u": rng.poisson(0.4, 240), "v": rng.gamma(9, 2, 240)}
    model, part = several(columns | targets, {"has_exposure": True}, exposure="years")
    pick = Pick("best", model, {}, None, 0.0, model.outputs(part.features))
    (pick,) = with_spreads([pick], Validation([Fold(part, part)], 1), Stop())
    model = with_intervals(pick.model, 0.9)
    columns["a"][:3] = [None, 30.0, -1e6]
    export_model(model, source)
    outputs, *_ = compiled.predict(source, model.schema, untrained.plain_arrays(columns), SANITIZED)
    expected = predict(model, read_features(columns, model.schema))
    headings = [f"{stem}_{target}" for stem in ("prediction", "low", "high") for target in "uv"]
    np.testing.assert_allclose(outputs, np.transpose([expected[heading] for heading in headings]), rtol=1e-4, atol=1e-5)


def test_several_labels_give_their_probabilities_and_then_their_answers(source):
    columns = {"a": np.linspace(-3, 3, 60).tolist(), "b": np.sin(np.arange(60)).tolist()}
    model, _ = several(columns | {"u": ["yes", "no"] * 30, "v": ["yes", "no", "no"] * 20})
    export_model(model, source)
    outputs, *_ = compiled.predict(source, model.schema, untrained.plain_arrays(columns))
    expected = model.outputs(read_features(columns, model.schema))
    assert 0 < model.head.decide(expected).mean() < 1
    np.testing.assert_allclose(outputs, np.hstack([expected, model.head.decide(expected)]), atol=1e-5)


def test_an_input_with_no_weights_takes_no_room(agreed, source):
    model = untrained.model(only(untrained.table(), "a", "b", "colour"), units=(32,))
    before = convert(model).program.flash_bytes
    weights = model.members[0].network.tensors()["layer0.weights"]
    weights[:, 0], weights[:, 3:] = 0, 0
    agreed(model)
    assert before - convert(model).program.flash_bytes > 4 * 4 * 32
    assert re.findall(r'"(\w+)", which is not used', source.with_suffix(".h").read_text()) == ["a", "colour"]


def test_users_names_stay_text_and_categories_are_read_as_the_table_reader_does(agreed):
    names = ["*/ int x; /*", 'a"b\\', "??/", "größe", "名前", "\u202eevil", "a b", "A-B"]
    levels = [*names, "x" * 5000, "3", "True", None]
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=96).tolist() for name in names}
    columns |= {"kind\n#error": levels * 8, "y": names[:4] * 24}
    rows = {name: values[:16] for name, values in columns.items() if name != "y"}
    rows["kind\n#error"][12:] = [" 3.0 ", "TRUE", "NA", "new"]
    agreed(untrained.model(columns, units=(), reading={"categorical": ["kind\n#error"]}), rows)


def sized_models(everything):
    yield everything
    yield eight_bit(untrained.model(only(untrained.table("binary"), "a", "b"), units=(20, 20)))
    yield eight_bit(
        untrained.model(untrained.table("regression"), units=(9,), embedding="piecewise", activation="silu")
    )
    yield untrained.model(only(untrained.table("regression"), "colour"), units=())
    yield untrained.model(untrained.interacting(), derived="both", units=(5,))
    head, loss = untrained.LINKS[-1]
    yield untrained.model(untrained.trending(), head=head, loss=loss, units=(5,), embedding_width=8)


@pytest.mark.parametrize("target", compiled.TARGETS, ids=" ".join)
def test_the_stated_flash_and_stack_are_true_and_no_library_is_called(source, everything, target):
    for model in sized_models(everything):
        export_model(model, source)
        stated = dict(re.findall(r"#define MODEL_(\w+)_BYTES (\d+)", source.with_suffix(".h").read_text()))
        built = compiled.build(source, target, *compiled.WARNINGS)
        assert compiled.flash_bytes(built) <= int(stated["FLASH"]) < 1.1 * compiled.flash_bytes(built) + 1500
        assert compiled.stack_bytes(built) <= int(stated["STACK"])
        needed = compiled.run("nm", "--undefined-only", "--format=just-symbols", built).split()
        assert [name for name in needed if target != compiled.CORTEX_M4 or not name.startswith("__aeabi_")] == []


@pytest.mark.parametrize("target", compiled.TARGETS, ids=" ".join)
def test_each_routine_is_within_its_stated_size(source, monkeypatch, target):
    model = eight_bit(untrained.model(only(untrained.table(), "colour"), units=()))
    converted = convert(model)
    converted.program.calls.update(ROUTINES.keys())
    monkeypatch.setattr(files, "convert", lambda _: converted)
    export_model(model, source)
    built = compiled.build(source, target, "-Dstatic=", "-Dinline=", "-fno-inline")
    symbols = [line.split() for line in compiled.run("nm", "--defined-only", "-S", "-t", "d", built).splitlines()]
    sizes = {symbol[-1]: int(symbol[1]) for symbol in symbols if symbol[-1] in ROUTINES}
    assert {name: sizes[name] for name, routine in ROUTINES.items() if sizes[name] > routine.code_bytes} == {}


def test_a_column_that_a_float_cannot_hold_is_refused(source):
    columns = only(untrained.table(), "a")
    columns["a"] = [1e9 + value for value in columns["a"]]
    with pytest.raises(InputError, match="a float cannot tell the values of column 'a' apart"):
        export_model(untrained.model(columns), source)
    assert not list(source.parent.iterdir())


def test_free_text_is_refused(source):
    columns = only(untrained.table(), "a") | {"note": [f"the {k % 7} red foxes ran {k} miles" for k in range(240)]}
    with pytest.raises(InputError, match="column 'note' is free text"):
        export_model(untrained.model(columns, reading={"text": ["note"]}), source)


def test_a_header_of_the_user_s_own_is_not_replaced(source, everything):
    source.with_suffix(".h").write_text("int mine;")
    with pytest.raises(InputError, match=r"model\.h exists"):
        export_model(everything, source)
    assert not source.exists()
    assert source.with_suffix(".h").read_text() == "int mine;"


def test_the_file_s_name_becomes_the_prefix(tmp_path):
    model = untrained.model(only(untrained.table(), "a"), units=())
    for stem, prefix in {"wind-v2.1": "wind_v2_1", "3d": "model_3d"}.items():
        _, header = export_model(model, tmp_path / f"{stem}.c")
        assert f"int {prefix}_predict(" in header.read_text()
    with pytest.raises(InputError, match="cannot include"):
        export_model(model, tmp_path / 'a"b.c')
