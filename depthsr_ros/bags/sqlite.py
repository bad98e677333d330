"""A rosbag2 .db3 file.

It is copied as a file and then appended to, which keeps its schema and the types that have no definition.
"""

from __future__ import annotations

import shutil
import sqlite3
from collections import Counter
from collections.abc import Collection, Generator
from contextlib import closing
from pathlib import Path

from depthsr_ros.bags.metadata import NO_QOS, embedded_with_topics
from depthsr_ros.bags.storage import Addition, NewTopic, Record, Topic, reading


class SqliteFile:
    def __init__(self, path: Path, shown_as: Path | None = None) -> None:
        self._path, self._shown_as = path, shown_as or path
        log = path.with_name(path.name + "-wal")
        if log.exists() and log.stat().st_size:
            raise ValueError(f"{path} is cut off or still being recorded: some messages are in {log.name}")
        size = path.stat().st_size
        with reading(self._shown_as):
            # Immutable, or SQLite would put lock files beside the input.
            uri = path.absolute().as_uri() + "?mode=ro&immutable=1"
            self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            try:
                query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                if size < self._database.execute(query).fetchone()[0]:
                    raise EOFError("its last page is incomplete")
                self._topic_rows = self._database.execute("SELECT id, name, type FROM topics").fetchall()
            except BaseException:
                self.close()
                raise

    def topics(self) -> dict[str, Topic]:
        query = "SELECT name, count(*) FROM messages JOIN topics ON topics.id = topic_id GROUP BY name"
        with reading(self._shown_as):
            counts = dict(self._database.execute(query))
        return {name: Topic(kind, counts.get(name, 0)) for _, name, kind in self._topic_rows}

    def records(self, topics: Collection[str]) -> Generator[Record, None, None]:
        names = {topic_id: name for topic_id, name, _ in self._topic_rows if name in topics}
        # The plus keeps SQLite on the time index; by any other route it would have to sort the images.
        query = (
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE +topic_id IN ({', '.join('?' * len(names))}) ORDER BY timestamp, id"
        )
        with reading(self._shown_as):
            for topic_id, time_ns, data in self._database.execute(query, list(names)):
                yield Record(names[topic_id], time_ns, data)

    def copy(self, target: Path, addition: Addition) -> Counter[str]:
        shutil.copyfile(self._path, target)
        try:
            with closing(sqlite3.connect(target)) as database:
                # A copy that fails is thrown away, so it needs no journal.
                database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
                added = self._append(database, addition)
                database.commit()
        except sqlite3.Error as error:
            raise OSError(f"cannot write the copy of {self._shown_as.name}: {error}") from error
        return added

    def stored_size(self, data: bytes | memoryview) -> int:
        return len(data)

    def files(self) -> set[Path]:
        return {self._path}

    def close(self) -> None:
        self._database.close()

    def _append(self, database: sqlite3.Connection, addition: Addition) -> Counter[str]:
        added: Counter[str] = Counter()
        ids = {topic.name: _add_topic(database, topic) for topic in addition.topics}
        insert = "INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)"
        for record in self.records(addition.sources):
            for name, derived in addition.derive(record):
                database.execute(insert, (ids[name], record.time_ns, derived))
                added[name] += 1
        if _columns(database, "metadata"):
            # rosbag2 adds a row on opening and on closing, and reads the last.
            last = database.execute("SELECT id, metadata FROM metadata ORDER BY id DESC LIMIT 1").fetchall()
            for row_id, text in last:
                with reading(self._shown_as):
                    text = embedded_with_topics(text, addition.topics, added)
                database.execute("UPDATE metadata SET metadata = ? WHERE id = ?", (text, row_id))
        return added


def _add_topic(database: sqlite3.Connection, topic: NewTopic) -> int | None:
    if _columns(database, "message_definitions"):
        known = database.execute("SELECT 1 FROM message_definitions WHERE topic_type = ?", (topic.type,))
        if not known.fetchall():
            _insert(
                database,
                "message_definitions",
                topic_type=topic.type,
                encoding="ros2msg",
                encoded_message_definition=topic.definition,
                type_description_hash=topic.digest,
            )
    return _insert(
        database,
        "topics",
        name=topic.name,
        type=topic.type,
        serialization_format="cdr",
        offered_qos_profiles=NO_QOS,
        type_description_hash=topic.digest,
    )


def _insert(database: sqlite3.Connection, table: str, **values: str) -> int | None:
    """Add a row, of those `values` for which this version of the schema has a column. Returns its id."""
    columns = [column for column in _columns(database, table) if column in values]
    placeholders = ", ".join(f":{column}" for column in columns)
    return database.execute(
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders})", values
    ).lastrowid


def _columns(database: sqlite3.Connection, table: str) -> list[str]:
    """Empty if there is no such table."""
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]
