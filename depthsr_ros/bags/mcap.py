"""A rosbag2 .mcap file.

It is copied record by record with the format's own library, since rosbags would drop publish times,
sequence numbers, attachments and the channels whose type has no definition.
"""

from __future__ import annotations

import dataclasses
import heapq
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.reader import SeekingReader
from mcap.records import Attachment, Channel, Chunk, McapRecord, Message, Metadata, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from depthsr_ros.bags.chunks import unpack_chunk
from depthsr_ros.bags.metadata import NO_QOS, embedded_with_topics
from depthsr_ros.bags.storage import Addition, NewTopic, Record, Topic, reading

_ROSBAG2_METADATA = "serialized_metadata"
_RECORD_PREFIX_BYTES = 9  # Its kind and its length.


class McapFile:
    def __init__(self, path: Path, shown_as: Path | None = None) -> None:
        self._path, self._shown_as = path, shown_as or path
        with reading(self._shown_as), path.open("rb") as file:
            file.seek(-len(MCAP0_MAGIC), 2)
            if file.read() != MCAP0_MAGIC:
                raise EOFError("it has no footer")
            file.seek(0)
            reader = SeekingReader(file)
            self._profile = reader.get_header().profile
            summary = reader.get_summary()
        if self._profile == "ros1":
            raise ValueError(f"{self._shown_as} holds ROS 1 messages; use the .bag that it was made from")
        self._compressions = {chunk.compression for chunk in summary.chunk_indexes} if summary else set()
        self._summary = summary

    def topics(self) -> dict[str, Topic]:
        summary = self._summary
        if summary and summary.statistics and summary.schemas and summary.channels:
            schemas, channels = summary.schemas, summary.channels
            counts = Counter(summary.statistics.channel_message_counts)
        else:
            schemas, channels, counts = {}, {}, Counter()
            for record in self._scan():
                if isinstance(record, Message):
                    counts[record.channel_id] += 1
                elif isinstance(record, Schema):
                    schemas[record.id] = record
                elif isinstance(record, Channel):
                    channels[record.id] = record
        found: dict[str, Topic] = {}
        for channel in channels.values():
            kind = schemas[channel.schema_id].name if channel.schema_id in schemas else ""
            earlier = found.get(channel.topic, Topic(kind, 0))
            found[channel.topic] = Topic(kind, earlier.message_count + counts[channel.id])
        return found

    def records(self, topics: Collection[str]) -> Generator[Record, None, None]:
        if self._summary and self._summary.chunk_indexes and self._summary.channels:
            yield from self._in_time_order(self._summary, topics)
            return
        wanted: dict[int, str] = {}
        for record in self._scan():  # Without an index, rosbag2 too plays a file as it was written.
            if isinstance(record, Channel) and record.topic in topics:
                wanted[record.id] = record.topic
            elif isinstance(record, Message) and record.channel_id in wanted:
                yield Record(wanted[record.channel_id], record.log_time, record.data)

    def copy(self, target: Path, addition: Addition) -> Counter[str]:
        in_use = (kind for kind in CompressionType if kind.name.lower() in self._compressions)
        compression = next(in_use, CompressionType.NONE)
        with target.open("wb") as file:
            # As in rosbag2, plain chunks go without a checksum, which would cost as much as writing them.
            writer = Writer(file, compression=compression, enable_crcs=compression != CompressionType.NONE)
            writer.start(self._profile)
            added = self._copy_records(writer, addition)
            writer.finish()
        return added

    def stored_size(self, data: bytes | memoryview) -> int:
        if "zstd" in self._compressions:
            return len(zstandard.compress(data))
        return len(lz4.frame.compress(data) if "lz4" in self._compressions else data)

    def files(self) -> set[Path]:
        return {self._path}

    def close(self) -> None:
        """Nothing stays open between reads."""

    def _in_time_order(self, summary: Summary, topics: Collection[str]) -> Iterator[Record]:
        """Merge the chunks that hold `topics`. The library's own reader would unpack them without a limit."""
        wanted = {number for number, channel in summary.channels.items() if channel.topic in topics}
        waiting: list[tuple[int, int, int, Record]] = []
        with reading(self._shown_as), self._path.open("rb") as file:
            for index in sorted(summary.chunk_indexes, key=lambda index: index.message_start_time):
                if index.message_index_offsets and wanted.isdisjoint(index.message_index_offsets):
                    continue
                while waiting and waiting[0][0] < index.message_start_time:
                    yield heapq.heappop(waiting)[-1]
                file.seek(index.chunk_start_offset + _RECORD_PREFIX_BYTES)
                for place, each in enumerate(_contents(Chunk.read(ReadDataStream(file)))):
                    if isinstance(each, Message) and each.channel_id in wanted:
                        record = Record(summary.channels[each.channel_id].topic, each.log_time, each.data)
                        heapq.heappush(waiting, (each.log_time, index.chunk_start_offset, place, record))
        yield from (entry[-1] for entry in sorted(waiting))

    def _scan(self) -> Iterator[McapRecord]:
        """Every record in file order, each schema and channel once and before whatever refers to it."""
        schemas = {0}  # 0 stands for none.
        channels: set[int] = set()
        with reading(self._shown_as), self._path.open("rb") as file:
            stored = StreamReader(file, emit_chunks=True, validate_crcs=True).records
            for record in chain.from_iterable(map(_contents, stored)):
                if isinstance(record, Schema | Channel):
                    seen = schemas if isinstance(record, Schema) else channels
                    if record.id in seen:
                        continue
                    seen.add(record.id)
                if isinstance(record, Channel) and record.schema_id not in schemas:
                    raise LookupError(f"{record.topic} has no schema")
                if isinstance(record, Message) and record.channel_id not in channels:
                    raise LookupError("a message has no channel")
                yield record

    def _copy_records(self, writer: Writer, addition: Addition) -> Counter[str]:
        added: Counter[str] = Counter()
        new = _register(writer, addition.topics)
        schema_ids, metadata = {0: 0}, []
        channel_ids: dict[int, int] = {}
        topics: dict[int, str] = {}
        for record in self._scan():
            if isinstance(record, Message):
                times = {"log_time": record.log_time, "publish_time": record.publish_time}
                copied_id, topic = channel_ids[record.channel_id], topics[record.channel_id]
                writer.add_message(copied_id, data=record.data, sequence=record.sequence, **times)
                if topic in addition.sources:
                    for name, derived in addition.derive(Record(topic, record.log_time, record.data)):
                        writer.add_message(new[name], data=derived, **times)  # type: ignore[arg-type]
                        added[name] += 1
            elif isinstance(record, Schema):
                schema_ids[record.id] = writer.register_schema(record.name, record.encoding, record.data)
            elif isinstance(record, Channel):
                topics[record.id] = record.topic
                channel_ids[record.id] = writer.register_channel(
                    record.topic, record.message_encoding, schema_ids[record.schema_id], record.metadata
                )
            elif isinstance(record, Attachment):
                writer.add_attachment(
                    record.create_time, record.log_time, record.name, record.media_type, record.data
                )
            elif isinstance(record, Metadata):
                metadata.append(record)
        # rosbag2 describes the file on opening and again on closing it.
        for entries in [each.metadata for each in metadata if _ROSBAG2_METADATA in each.metadata][-1:]:
            with reading(self._shown_as):
                text = embedded_with_topics(entries[_ROSBAG2_METADATA], addition.topics, added)
            entries[_ROSBAG2_METADATA] = text
        for each in metadata:
            writer.add_metadata(each.name, each.metadata)
        return added


def _contents(record: McapRecord) -> list[McapRecord]:
    """The records in a chunk. Any other record stands for itself."""
    if not isinstance(record, Chunk):
        return [record]
    if record.compression:
        data = unpack_chunk(record.compression, record.data, record.uncompressed_size)
        record = dataclasses.replace(record, compression="", data=data)
    return breakup_chunk(record, validate_crc=True)


def _register(writer: Writer, topics: Iterable[NewTopic]) -> dict[str, int]:
    """A channel id for each topic's name."""
    return {
        topic.name: writer.register_channel(
            topic.name,
            "cdr",
            writer.register_schema(topic.type, "ros2msg", topic.definition.encode()),
            {"offered_qos_profiles": NO_QOS, "topic_type_hash": topic.digest},
        )
        for topic in topics
    }
