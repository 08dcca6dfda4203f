"""The store's tables. A format that has been released is never edited: a change is a further migration."""

from topology.api.errors import BadSetting
from topology.store.database import Database, Transaction

MIGRATIONS = [
    [
        """CREATE TABLE topology_positions (
            topology TEXT, component TEXT, key TEXT, value TEXT NOT NULL,
            PRIMARY KEY (topology, component, key))""",
        """CREATE TABLE topology_dead_letters (
            topology TEXT, id TEXT, number BIGINT NOT NULL, source TEXT NOT NULL,
            marked INTEGER NOT NULL, body BYTEA NOT NULL,
            PRIMARY KEY (topology, id))""",
        "CREATE INDEX topology_dead_letters_in_order ON topology_dead_letters (topology, number)",
        """CREATE INDEX topology_dead_letters_marked ON topology_dead_letters (topology, source, number)
            WHERE marked = 1""",
        """CREATE TABLE topology_dead_letter_totals (
            topology TEXT PRIMARY KEY, last_number BIGINT NOT NULL, bytes BIGINT NOT NULL)""",
        """CREATE TABLE topology_journal (
            topology TEXT, component TEXT, lane INTEGER, start BIGINT, stop BIGINT NOT NULL,
            remaining INTEGER NOT NULL, unfinished TEXT, body BYTEA NOT NULL,
            PRIMARY KEY (topology, component, lane, start))""",
        """CREATE TABLE topology_journal_lanes (
            topology TEXT, component TEXT, lane INTEGER, stop BIGINT NOT NULL, note TEXT NOT NULL,
            PRIMARY KEY (topology, component, lane))""",
        """CREATE TABLE topology_state (
            topology TEXT, component TEXT, task INTEGER, kind TEXT, number BIGINT, body BYTEA NOT NULL,
            PRIMARY KEY (topology, component, task, kind, number))""",
        "CREATE TABLE topology_lives (topology TEXT, life BIGINT, PRIMARY KEY (topology, life))",
        "CREATE TABLE topology_records (kind TEXT, name TEXT, body BYTEA NOT NULL, PRIMARY KEY (kind, name))",
    ],
]
VERSION = len(MIGRATIONS)


def migrate(database: Database) -> None:
    with database.transaction() as sql:
        sql.execute("CREATE TABLE IF NOT EXISTS topology_format (version INTEGER NOT NULL)")
        version = _known_format(sql)
        for number, statements in enumerate(MIGRATIONS[version:], version + 1):
            for statement in statements:
                sql.execute(statement)
            sql.execute("INSERT INTO topology_format VALUES (?)", [number])


def require_known_format(database: Database) -> None:
    with database.transaction(writes=False) as sql:
        _known_format(sql)


def _known_format(sql: Transaction) -> int:
    version: int = sql.execute("SELECT COALESCE(MAX(version), 0) FROM topology_format").fetchone()[0]
    if version > VERSION:
        raise BadSetting(
            f"the state store has format {version}, and this release of Topology knows up to "
            f"{VERSION}. Upgrade topology-streams here."
        )
    return version
