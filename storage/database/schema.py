"""The tables, which are ours to change through a migration, and the views, which users rely on."""

import sqlalchemy as sa

REVISION = "0002"
VERSION_TABLE = "bp_version"

metadata = sa.MetaData()


def _required(**columns: type[sa.types.TypeEngine]) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def _optional(**columns: type[sa.types.TypeEngine]) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, sa.JSON(none_as_null=True) if kind is sa.JSON else kind) for name, kind in columns.items()]


def _keys(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.Integer, primary_key=True, autoincrement=False) for name in names]


def _part_of(parent: sa.Table) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(parent.primary_key.columns.keys(), list(parent.primary_key), ondelete="CASCADE")


studies = sa.Table(
    "bp_studies",
    metadata,
    sa.Column("study_id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    *_required(created=sa.Text, state=sa.Text, seconds=sa.Double),
    *_required(settings=sa.JSON, identity=sa.JSON, versions=sa.JSON, problem=sa.JSON),
    *_optional(stated=sa.JSON),  # What the last run was given, to notice a study file that has been edited since.
    *_optional(findings=sa.JSON),
    sqlite_autoincrement=True,  # A reader that holds a deleted study's id must never reach another study by it.
)
encoders = sa.Table(
    "bp_encoders",
    metadata,
    *_keys("study_id"),
    sa.Column("encoder_key", sa.Text, primary_key=True),
    *_required(encoder=sa.JSON),
    _part_of(studies),
)
trials = sa.Table(
    "bp_trials",
    metadata,
    *_keys("study_id", "trial"),
    *_required(state=sa.Text, seed=sa.Integer, params=sa.JSON, proposal=sa.JSON),
    *_required(hidden_layers=sa.Integer, units=sa.JSON, n_parameters=sa.BigInteger, n_networks=sa.Integer),
    *_required(work=sa.Double, elapsed=sa.Double),
    *_optional(score_mean=sa.Double, score_std=sa.Double, score_min=sa.Double, score_max=sa.Double),
    *_optional(loss=sa.Double, winner=sa.Integer, reason=sa.Text),
    sa.CheckConstraint("state IN ('complete', 'pruned', 'failed')"),
    _part_of(studies),
)
networks = sa.Table(
    "bp_networks",
    metadata,
    *_keys("study_id", "trial", "position"),
    *_required(seed=sa.Integer, fold=sa.Integer, score=sa.Double, loss=sa.Double),
    *_required(epochs=sa.Integer, kept_epoch=sa.Integer, seconds=sa.Double, sharpness=sa.Double, shift=sa.Double),
    *_optional(threshold=sa.Double),
    _part_of(trials),
)
curves = sa.Table(
    "bp_curves",
    metadata,
    *_keys("study_id", "trial", "position", "epoch"),
    *_required(train_loss=sa.Double, validation_loss=sa.Double),
    _part_of(networks),
    sqlite_with_rowid=False,
)
weights = sa.Table(
    "bp_weights",
    metadata,
    *_keys("study_id", "trial", "position"),
    *_required(architecture=sa.JSON, tensors=sa.LargeBinary, outputs=sa.LargeBinary),
    *_optional(encoder_key=sa.Text),  # Always set. SQLite cannot add a required column to a table that has rows.
    _part_of(networks),
)
picks = sa.Table(
    "bp_picks",
    metadata,
    *_keys("study_id"),
    sa.Column("pick", sa.Text, primary_key=True),
    *_required(validation=sa.Double, n_parameters=sa.BigInteger),
    *_optional(trial=sa.Integer, threshold=sa.Double, test=sa.Double, test_low=sa.Double, test_high=sa.Double),
    *_optional(precision=sa.Double, recall=sa.Double, roc_auc=sa.Double),
    *_optional(n_networks=sa.Integer),  # Always set. A refit may leave fewer than it has members.
    *_optional(n_bytes=sa.Integer),  # Of `shrunk`, in C.
    # A model file. NULL while the model is just its members, whose weights are stored once however picks change.
    *_optional(model=sa.LargeBinary),
    *_optional(spread=sa.LargeBinary),  # What prediction intervals need, where there is no model file to hold it.
    _part_of(studies),
)
members = sa.Table(
    "bp_members",
    metadata,
    *_keys("study_id"),
    sa.Column("pick", sa.Text, primary_key=True),
    *_keys("trial", "position"),
    *_required(weight=sa.Double),
    _part_of(picks),
    # The database itself refuses to lose the weights of a pick.
    sa.ForeignKeyConstraint(
        ["study_id", "trial", "position"], list(weights.primary_key), deferrable=True, initially="DEFERRED"
    ),
)
# What a study that is retrained from this one needs to know of its rows.
footprints = sa.Table(
    "bp_footprints",
    metadata,
    *_keys("study_id"),
    *_required(marks=sa.LargeBinary, spreads=sa.JSON),
    _part_of(studies),
)
# Studies handed to the service. No foreign key, since a study has no row of its own until it first runs.
queue = sa.Table(
    "bp_queue",
    metadata,
    sa.Column("turn", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    *_required(settings=sa.JSON, uploads=sa.JSON, created=sa.Text, state=sa.Text),
    *_optional(reason=sa.Text, outline=sa.JSON, shrink=sa.JSON),
)

VIEWS = {
    "leaderboard": """
        SELECT s.name AS study, trial, t.state, hidden_layers, units, n_parameters, n_networks, score_mean, score_std,
               params, score_min, score_max, loss, seed, elapsed, reason
        FROM bp_trials t JOIN bp_studies s USING (study_id)""",
    "networks": """
        SELECT s.name AS study, trial, seed, score, epochs, n.seconds, loss, kept_epoch, fold
        FROM bp_networks n JOIN bp_studies s USING (study_id)""",
    "curves": """
        SELECT s.name AS study, trial, seed, epoch, train_loss, validation_loss
        FROM bp_curves JOIN bp_networks USING (study_id, trial, position) JOIN bp_studies s USING (study_id)""",
    "picks": """
        SELECT s.name AS study, pick, validation, test, n_parameters, test_low, test_high, trial, threshold
        FROM bp_picks JOIN bp_studies s USING (study_id)""",
}
