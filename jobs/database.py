"""The jobs database: our tables, beside those of DBOS, in SQLite or Postgres."""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from ..core.errors import ConfigError, TokenweirError

FORMAT = 1
_CREATION_LOCK = 8437  # any number, the same on every machine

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

MACHINES = sa.Table(
    "tokenweir_machines",
    _TABLES,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)
_FORMAT = sa.Table("tokenweir_format", _TABLES, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))


def open_database(file: Path, url: str = "") -> sa.Engine:
    """Opens Postgres at `url` or, with none, the SQLite `file`, and creates what is missing."""
    if url:
        return _open_postgres(url)
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    file.touch(mode=0o600)  # SQLite would let everyone read it
    address = sa.URL.create("sqlite", database=str(file))
    database = sa.create_engine(address, hide_parameters=True, connect_args={"timeout": 30})
    try:
        with database.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            _prepare(connection)
    except DBAPIError as error:
        advice = "If it is damaged, restore it, or move it away to start with no jobs"
        raise TokenweirError(f"the jobs database {file} cannot be opened: {error.orig}. {advice}") from None
    return database


def _open_postgres(url: str) -> sa.Engine:
    wrong = ConfigError("jobs.database_url: write it as postgresql://USER:PASSWORD@HOST/DATABASE")
    try:
        address = sa.make_url(url.strip())
    except (ArgumentError, ValueError):
        raise wrong from None
    if address.get_backend_name().lower() not in ("postgres", "postgresql") or "@" in (address.host or ""):
        raise wrong
    address = address.set(drivername="postgresql+psycopg")
    database = sa.create_engine(address, hide_parameters=True, pool_pre_ping=True, connect_args={"connect_timeout": 5})
    try:
        with database.begin() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
            _prepare(connection)
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise TokenweirError(f"the database in jobs.database_url cannot be reached or used: {cause}") from None
    return database


def _prepare(connection: sa.Connection) -> None:
    _FORMAT.create(connection, checkfirst=True)
    version = connection.scalar(sa.select(sa.func.max(_FORMAT.c.version)))
    if version and version > FORMAT:
        raise TokenweirError("the jobs database was written by a newer tokenweir; upgrade this one")
    _TABLES.create_all(connection)
    if not version:
        connection.execute(_FORMAT.insert().values(version=FORMAT))
