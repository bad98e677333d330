"""A ROS 1 .bag file."""

from __future__ import annotations

import bz2
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lz4.frame
from rosbags.interfaces import Connection
from rosbags.rosbag1 import Reader, Writer
from rosbags.rosbag1.reader import decompressors

from depthsr_ros.bags.chunks import unpack_chunk
from depthsr_ros.bags.storage import Addition, Record, Topic, reading

# ROS 1's own decoder takes no other kind of LZ4 frame, and refuses the kind that rosbags writes.
_compress_for_roslz4 = partial(
    lz4.frame.compress,
    block_size=lz4.frame.BLOCKSIZE_MAX4MB,
    block_linked=False,
    content_checksum=True,
    store_size=False,
)


class _Position(NamedTuple):
    """An entry of rosbags' index, whose own compare by time alone and so shuffle messages of one instant."""

    time: int
    chunk_pos: int
    offset: int


class Ros1Bag:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._reader = Reader(path)
        with reading(path):
            self._reader.open()
            if self._reader.message_count != sum(each.msgcount for each in self._reader.connections):
                self.close()
                raise LookupError("its index leaves messages out")
        self._compressions: set[str] = set()
        for position, chunk in self._reader.chunks.items():
            for name in "lz4", "bz2":
                if chunk.decompressor is decompressors[name]:
                    self._compressions.add(name)
                    self._reader.chunks[position] = chunk._replace(decompressor=partial(unpack_chunk, name))
        indexes: dict[int, Any] = self._reader.indexes
        for connection_id, entries in indexes.items():
            indexes[connection_id] = sorted(map(_Position._make, entries))

    def topics(self) -> dict[str, Topic]:
        return {name: Topic(info.msgtype or "", info.msgcount) for name, info in self._reader.topics.items()}

    def records(self, topics: Collection[str]) -> Generator[Record, None, None]:
        connections = [each for each in self._reader.connections if each.topic in topics]
        for connection, time_ns, data in self._messages(connections):
            yield Record(connection.topic, time_ns, data)

    def copy(self, target: Path, addition: Addition) -> Counter[str]:
        added: Counter[str] = Counter()
        with self._writer(target) as writer:
            with reading(self._path):
                copies = self._copy_connections(writer)
            new = {
                topic.name: writer.add_connection(
                    topic.name, topic.type, msgdef=topic.definition, md5sum=topic.digest, latching=0
                )
                for topic in addition.topics
            }
            for connection, time_ns, data in self._messages(self._reader.connections):
                writer.write(copies[connection.id], time_ns, data)
                if connection.topic in addition.sources:
                    for name, derived in addition.derive(Record(connection.topic, time_ns, data)):
                        writer.write(new[name], time_ns, derived)
                        added[name] += 1
        return added

    def stored_size(self, data: bytes | memoryview) -> int:
        return len(self._compression()[1](bytes(data)))

    def files(self) -> set[Path]:
        return {self._path}

    def close(self) -> None:
        self._reader.close()

    def _messages(self, connections: Sequence[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        if connections:  # To rosbags, none means all.
            with reading(self._path):
                yield from self._reader.messages(connections)

    def _compression(self) -> tuple[Writer.CompressionFormat | None, Callable[[bytes], bytes]]:
        if "lz4" in self._compressions:
            return Writer.CompressionFormat.LZ4, _compress_for_roslz4
        return (Writer.CompressionFormat.BZ2, bz2.compress) if "bz2" in self._compressions else (None, bytes)

    def _writer(self, target: Path) -> Writer:
        writer = Writer(target)
        kind, compress = self._compression()
        if kind is not None:
            writer.set_compression(kind)
            writer.compressor = compress
        return writer

    def _copy_connections(self, writer: Writer) -> dict[int, Connection]:
        """The writer's connection for each of the reader's ids."""
        # A publisher that restarted has two equal connections, which the writer takes only once.
        distinct: dict[tuple, Connection] = {}
        copies = {}
        for each in self._reader.connections:
            key = (each.topic, each.msgtype, each.msgdef, each.digest, each.ext)
            if key not in distinct:
                distinct[key] = writer.add_connection(
                    each.topic,
                    each.msgtype,
                    msgdef=each.msgdef.data,
                    md5sum=each.digest,
                    **each.ext._asdict(),
                )
            copies[each.id] = distinct[key]
        return copies
