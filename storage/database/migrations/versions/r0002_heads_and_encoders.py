"""A problem has a head, each network names its encoder, and a pick's own model is not only a refit."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op

from bpsearch.storage.exports.model_file import head_from_format_1

revision = "0002"
down_revision = "0001"

_DEFAULTS = {
    "test": 0.15,
    "split_seed": 0,
    "networks": 5,
    "sampler": "tpe",
    "window": 4,
    "seed": 0,
    "recipe": "modern",
    "clip": True,
}


def upgrade() -> None:
    _give_problems_heads()
    _give_problems_divisions()
    _name_encoders()
    _record_stated_keys()
    _free_spaces()
    _count_networks()
    op.create_table(
        "bp_footprints",
        sa.Column("study_id", sa.Integer, sa.ForeignKey("bp_studies.study_id", ondelete="CASCADE"), primary_key=True),
        sa.Column("marks", sa.LargeBinary, nullable=False),
        sa.Column("spreads", sa.JSON, nullable=False),
    )
    op.execute("ALTER TABLE bp_picks RENAME COLUMN refit TO model")
    op.add_column("bp_picks", sa.Column("n_bytes", sa.Integer))
    op.add_column("bp_picks", sa.Column("spread", sa.LargeBinary))
    for name in ("outline", "shrink"):
        op.add_column("bp_queue", sa.Column(name, sa.JSON))


def _give_problems_heads() -> None:
    studies = sa.table("bp_studies", sa.column("study_id"), sa.column("problem", sa.JSON))
    for study_id, problem in op.get_bind().execute(studies.select()).all():
        problem["head"] = head_from_format_1(problem.pop("objective"), problem["table"])
        op.get_bind().execute(studies.update().filter_by(study_id=study_id).values(problem=problem))


def _give_problems_divisions() -> None:
    """The first format had a group only where one was stated, and by default validated on a fifth of the rows."""
    studies = sa.table(
        "bp_studies", sa.column("study_id"), sa.column("settings", sa.JSON), sa.column("problem", sa.JSON)
    )
    for study_id, settings, problem in op.get_bind().execute(studies.select()).all():
        split, sizes, stated = problem["split"], problem["sizes"], settings["data"]["validation"]
        fraction = stated or min(0.2, 30_000 / (sizes["train"] + sizes["validation"]))
        problem["division"] = {
            "group": settings["data"]["group"],
            "order": split.removeprefix("ordered by ") if split.startswith("ordered by ") else None,
            "validation": "folds" if problem["folds"] > 1 else None if isinstance(fraction, str) else fraction,
        }
        op.get_bind().execute(studies.update().filter_by(study_id=study_id).values(problem=problem))


def _key_encoders_in_place() -> None:
    """A new table would lack the old one's grants."""
    op.execute("ALTER TABLE bp_encoders ADD encoder_key TEXT")
    op.execute("UPDATE bp_encoders SET encoder_key = fold || ' ' || scaling")
    op.execute("ALTER TABLE bp_encoders DROP fold, DROP scaling, ADD PRIMARY KEY (study_id, encoder_key)")


def _key_encoders_in_a_new_table() -> None:
    """SQLite cannot change a table's key."""
    connection = op.get_bind()
    old = sa.table("bp_encoders", *map(sa.column, ("study_id", "fold", "scaling")), sa.column("encoder", sa.JSON))
    rows = [
        {"study_id": study_id, "encoder_key": f"{fold} {scaling}", "encoder": encoder}
        for study_id, fold, scaling, encoder in connection.execute(old.select())
    ]
    op.drop_table("bp_encoders")
    new = op.create_table(
        "bp_encoders",
        sa.Column("study_id", sa.Integer, sa.ForeignKey("bp_studies.study_id", ondelete="CASCADE"), primary_key=True),
        sa.Column("encoder_key", sa.Text, primary_key=True),
        sa.Column("encoder", sa.JSON, nullable=False),
    )
    op.bulk_insert(new, rows)


def _name_encoders() -> None:
    on_server = op.get_bind().dialect.name == "postgresql"
    (_key_encoders_in_place if on_server else _key_encoders_in_a_new_table)()
    op.add_column("bp_weights", sa.Column("encoder_key", sa.Text))
    scaling = "t.params ->> 'scaling'" if on_server else "json_extract(t.params, '$.scaling')"
    op.execute(f"""
        UPDATE bp_weights SET encoder_key = (
            SELECT n.fold || ' ' || ({scaling}) FROM bp_networks n JOIN bp_trials t USING (study_id, trial)
            WHERE (n.study_id, n.trial, n.position) = (bp_weights.study_id, bp_weights.trial, bp_weights.position))""")


def _record_stated_keys() -> None:
    """The first format kept every key's value, so the stated ones are those that depart from its defaults."""
    op.add_column("bp_studies", sa.Column("stated", sa.JSON))
    studies = sa.table(
        "bp_studies", sa.column("study_id"), sa.column("settings", sa.JSON), sa.column("stated", sa.JSON)
    )
    for study_id, settings, _ in op.get_bind().execute(studies.select()).all():
        top = {key: settings[key] for key in ("seed", "recipe")}
        stated = {}
        for prefix, section in {"": top, "data.": settings["data"], "search.": settings["search"]}.items():
            for key, value in section.items():
                if key in ("train", "validation", "test") and isinstance(value, str) and value != "folds":
                    stated[prefix + key] = {"file": Path(value).name}
                elif key not in ("trials", "time", "workers") and value not in (None, [], _DEFAULTS.get(key)):
                    stated[prefix + key] = value
        op.get_bind().execute(studies.update().filter_by(study_id=study_id).values(stated=stated))


def _free_spaces() -> None:
    """A study goes on under any space, which is therefore no part of its identity."""
    studies = sa.table("bp_studies", sa.column("study_id"), sa.column("identity", sa.JSON))
    for study_id, identity in op.get_bind().execute(studies.select()).all():
        kept = {key: value for key, value in identity.items() if not key.startswith("space.")}
        op.get_bind().execute(studies.update().filter_by(study_id=study_id).values(identity=kept))


def _count_networks() -> None:
    """In the first format, a pick had one network for each of its members."""
    op.add_column("bp_picks", sa.Column("n_networks", sa.Integer))
    op.execute("""
        UPDATE bp_picks SET n_networks = (
            SELECT count(*) FROM bp_members m WHERE (m.study_id, m.pick) = (bp_picks.study_id, bp_picks.pick))""")
