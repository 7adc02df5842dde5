"""The jobs database: our tables, beside those of DBOS, in SQLite or Postgres."""

from pathlib import Path

import sqlalchemy as sa

_TABLES = sa.MetaData()

JOBS = sa.Table(
    "tokenweir_jobs",
    _TABLES,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("parent", sa.Text, index=True),
    sa.Column("directory", sa.Text, nullable=False),
    sa.Column("session", sa.Text, index=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False, index=True),
    sa.Column("due", sa.Double),
    sa.Column("started", sa.Double),
    sa.Column("ended", sa.Double, index=True),
    sa.Column("machine", sa.Text),
    sa.Column("spec", sa.JSON, nullable=False),
    sa.Column("result", sa.JSON, nullable=False),
    sa.Index("tokenweir_jobs_by_due", "state", "due"),
)


def open_database(file: Path, url: str = "") -> sa.Engine:
    """Opens the SQLite `file`, and creates what is missing."""
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    file.touch(mode=0o600)
    database = sa.create_engine(sa.URL.create("sqlite", database=str(file)), hide_parameters=True)
    with database.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    _TABLES.create_all(database)
    return database
