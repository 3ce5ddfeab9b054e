"""A database of the first format, on each engine, where its migration is refused or cut short."""

import gc
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import sqlalchemy as sa
from processes import command, die_after, obey_permissions, record

from bpsearch.model.errors import InputError
from bpsearch.storage.database.connection import locate
from bpsearch.storage.database.results import Results
from bpsearch.storage.exports.model_file import model_to_bytes

FIRST = Path(__file__).parents[2] / "fixtures" / "0.1.0" / "results.db"


def everything(database):
    with Results(database) as results:
        studies = [results.study(row["study"]) for row in results.studies()]
        return [(study.summary(), study.leaderboard(), model_to_bytes(study.model("ensemble"))) for study in studies]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return everything(shutil.copy(FIRST, tmp_path_factory.mktemp("migrated")))


def copy_to_server(url):
    source = sa.create_engine(f"sqlite:///file:{FIRST}?immutable=1&uri=true", poolclass=sa.NullPool)
    with source.connect() as old, sa.create_engine(locate(url), poolclass=sa.NullPool).begin() as new:
        tables = sa.MetaData()
        sa.event.listen(tables, "column_reflect", lambda _, __, column: column.update(type=column["type"].as_generic()))
        tables.reflect(old, only=lambda name, _: name.startswith("bp_"))
        tables.create_all(new)
        for table in tables.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), rows)
        for view in old.exec_driver_sql("SELECT sql FROM sqlite_master WHERE type = 'view'").scalars():
            new.exec_driver_sql(view)


@pytest.fixture
def old_database(database):
    copy_to_server(database) if "://" in database else shutil.copy(FIRST, database)
    return database


def test_a_kill_during_a_migration_loses_nothing(tmp_path, old_database, expected, execute):
    for statement in ("UPDATE bp_studies", "UPDATE bp_weights", "UPDATE bp_version"):
        command(tmp_path, "studies", old_database, code=-9, prepare=partial(die_after, statement))
        assert execute(old_database, "SELECT * FROM bp_version") == [("0001",)]
    assert everything(old_database) == expected


def test_a_migration_keeps_the_users_own_views(old_database, execute):
    execute(old_database, "CREATE VIEW mine AS SELECT pick FROM picks WHERE study = 'regression'")
    assert len(record(old_database, "regression")["picks"]) == len(execute(old_database, "SELECT * FROM mine")) == 3


@pytest.mark.parametrize("locked", [".", "results.db"])
def test_an_old_file_that_is_read_only_is_read_and_left_as_it_is(tmp_path, expected, locked):
    folder, temporary = tmp_path / "archive", tmp_path / "temporary"
    folder.mkdir(), temporary.mkdir()
    shutil.copy(FIRST, folder)
    (folder / locked).chmod(0o555)
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1, initializer=obey_permissions) as reader:
        patch.setattr(tempfile, "tempdir", str(temporary))
        assert reader.submit(everything, folder / "results.db").result() == expected
    deletion = ["delete", "results.db", "--study", "regression", "--yes"]
    assert "is read-only" in command(folder, *deletion, code=2, prepare=obey_permissions)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"results.db": FIRST.read_bytes()}
    gc.collect()
    assert not list(temporary.iterdir())


def test_a_role_that_may_only_read_is_told_who_must_migrate(new_database, execute, expected):
    copy_to_server(database := new_database())
    execute(database, "CREATE ROLE analyst LOGIN PASSWORD 'x'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO analyst")
    as_analyst = sa.make_url(database).set(username="analyst", password="x")
    with pytest.raises(InputError, match="must open it once"):
        Results(as_analyst)
    assert everything(database) == expected
    assert everything(as_analyst) == expected
