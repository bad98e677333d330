"""A rosbag2 folder: metadata.yaml and one or more storage files, compressed by file, by message or not."""

from __future__ import annotations

import dataclasses
import shutil
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import zstandard

from depthsr_ros.bags import metadata as bag_metadata
from depthsr_ros.bags.mcap import McapFile
from depthsr_ros.bags.paths import METADATA_FILE, METADATA_KEY
from depthsr_ros.bags.sqlite import SqliteFile
from depthsr_ros.bags.storage import Addition, Record, Storage, Topic, reading
from depthsr_ros.base.limits import MAX_MESSAGE_BYTES
from depthsr_ros.messages.zstd import unpack_zstd

_STORAGES: dict[str, type[SqliteFile | McapFile]] = {"sqlite3": SqliteFile, "mcap": McapFile}
_ZSTD_LEVEL = 1  # rosbag2's


class BagFolder:
    """Compressed files are unpacked one at a time, below `scratch` or else the system's temporary folder."""

    def __init__(self, path: Path, scratch: Path | None = None) -> None:
        self._path, self._scratch_parent = path, scratch
        self._scratch: TemporaryDirectory[str] | None = None
        self._unpacked: Path | None = None
        metadata = path / METADATA_FILE
        if not metadata.exists():
            raise ValueError(f"{path} has no {METADATA_FILE}, so it was cut off; `ros2 bag reindex` mends it")
        with reading(metadata):
            self._metadata_text = metadata.read_bytes()
            information = bag_metadata.load(self._metadata_text)[METADATA_KEY]
            self._version = int(information["version"])
            self._files = [path / PurePosixPath(name).name for name in information["relative_file_paths"]]
            storage = str(information["storage_identifier"])
            self._mode = (information.get("compression_mode") or "none").lower()
            compression = information.get("compression_format")
            if information["message_count"] is None:
                raise EOFError("it has no message count")
            self._topics = {
                str(entry["topic_metadata"]["name"]): Topic(
                    str(entry["topic_metadata"]["type"]), int(entry["message_count"])
                )
                for entry in information["topics_with_message_count"]
            }
        if storage not in _STORAGES:
            raise ValueError(f"{path} uses the storage {storage!r}; only sqlite3 and mcap can be read")
        if self._mode != "none" and compression != "zstd":
            raise ValueError(f"{path} is compressed with {compression!r}; only zstd can be read")
        self._storage = _STORAGES[storage]
        for file in self._files:
            if not file.is_file():
                raise ValueError(f"{path} is incomplete: {file.name} is missing")
            if self._mode != "file":  # A cut-off last file is better found now than after all the others.
                self._storage(file).close()

    def topics(self) -> dict[str, Topic]:
        return self._topics

    def records(self, topics: Collection[str]) -> Generator[Record, None, None]:
        for file in self._files:
            with self._opened(file) as storage:
                for record in storage.records(topics):
                    yield self._decompressed(record)

    def copy(self, target: Path, addition: Addition) -> Counter[str]:
        target.mkdir()
        if self._mode == "message":
            addition = self._compressing(addition)
        added = [self._copy_file(file, target / file.name, addition) for file in self._files]
        self._copy_other_files(target)
        total: Counter[str] = sum(added, Counter())
        with reading(self._path / METADATA_FILE):
            document = bag_metadata.load(self._metadata_text)
            information = document[METADATA_KEY]
            bag_metadata.add_topics(information, addition.topics, total)
            for entry, counts in zip(information.get("files", []), added, strict=False):
                entry["message_count"] += counts.total()
        # Before version 4, paths began with the folder's own name.
        prefix = f"{target.name}/" if self._version < 4 else ""
        information["relative_file_paths"] = [prefix + file.name for file in self._files]
        (target / METADATA_FILE).write_text(bag_metadata.dump(document), encoding="utf-8")
        return total

    def stored_size(self, data: bytes | memoryview) -> int:
        if self._mode != "none":
            return len(zstandard.compress(data, _ZSTD_LEVEL))
        with self._opened(self._files[0]) as storage:
            return storage.stored_size(data)

    def files(self) -> set[Path]:
        # SQLite leaves these two beside any file that has been played.
        beside = (file.with_name(file.name + end) for file in self._files for end in ("-wal", "-shm"))
        return {self._path / METADATA_FILE, *self._files, *beside}

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    @contextmanager
    def _opened(self, file: Path) -> Iterator[Storage]:
        plain = self._unpack(file) if self._mode == "file" else file
        with closing(self._storage(plain, shown_as=file)) as storage:
            yield storage

    def _unpack(self, file: Path) -> Path:
        self._scratch = self._scratch or TemporaryDirectory(prefix=".depthsr-", dir=self._scratch_parent)
        plain = Path(self._scratch.name, "unpacked")
        if self._unpacked != file:
            self._unpacked = None
            plain.unlink(missing_ok=True)  # Whoever still reads the last one keeps it.
            with reading(file), file.open("rb") as source, plain.open("wb") as sink:
                zstandard.ZstdDecompressor().copy_stream(source, sink)
            self._unpacked = file
        return plain

    def _decompressed(self, record: Record) -> Record:
        if self._mode != "message":
            return record
        with reading(self._path):
            return record._replace(data=unpack_zstd(record.data, MAX_MESSAGE_BYTES))

    def _compressing(self, addition: Addition) -> Addition:
        compressor = zstandard.ZstdCompressor(level=_ZSTD_LEVEL)

        def derive(record: Record) -> Iterator[tuple[str, bytes]]:
            for name, data in addition.derive(self._decompressed(record)):
                yield name, compressor.compress(data)

        return dataclasses.replace(addition, derive=derive)

    def _copy_file(self, file: Path, target: Path, addition: Addition) -> Counter[str]:
        plain = target.with_name(target.name + ".plain") if self._mode == "file" else target
        with self._opened(file) as storage:
            added = storage.copy(plain, addition)
        if plain != target:
            with plain.open("rb") as source, target.open("wb") as sink:
                compressor = zstandard.ZstdCompressor(level=_ZSTD_LEVEL)
                compressor.copy_stream(source, sink, size=plain.stat().st_size)
            plain.unlink()
        return added

    def _copy_other_files(self, target: Path) -> None:
        """Notes and calibration files that were kept with the recording."""
        own = self.files()
        for entry in self._path.iterdir():
            if entry in own:
                continue
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, target / entry.name, symlinks=True, copy_function=shutil.copyfile)
            else:
                shutil.copyfile(entry, target / entry.name, follow_symlinks=False)
