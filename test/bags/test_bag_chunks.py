import bz2

import lz4.frame
import pytest
import zstandard
from mcap.reader import SeekingReader
from mcap.writer import CompressionType, IndexType, Writer

from depthsr_ros.bags import chunks
from depthsr_ros.bags.mcap import McapFile

PACKERS = {"zstd": zstandard.compress, "lz4": lz4.frame.compress, "bz2": bz2.compress}
TIMES = [5, 1, 9, 3, 3, 20, 2, 9, 9, 30, 4, 31, 32, 33, 3, 40]


def write_mcap(path, **options):
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=500, **options)
        writer.start("ros2")
        channels = [writer.register_channel(topic, "cdr", 0) for topic in ("/a", "/b")]
        for place, time in enumerate(TIMES):
            writer.add_message(channels[place % 3 == 0], time, bytes([place]) * 150, time)
        writer.finish()
    return path


@pytest.mark.parametrize("compression", PACKERS)
def test_a_chunk_unpacks_to_no_more_than_it_declares(monkeypatch, compression):
    monkeypatch.setattr(chunks, "_PIECE_BYTES", 1000)
    data = bytes(range(250)) * 20
    packed = PACKERS[compression](data)
    assert chunks.unpack_chunk(compression, packed, len(data)) == data
    with pytest.raises(ValueError, match="4,999"):
        chunks.unpack_chunk(compression, packed, len(data) - 1)
    with pytest.raises(ValueError, match=r"ends early|cut off"):
        chunks.unpack_chunk(compression, packed[:-20], len(data))


@pytest.mark.parametrize("index_types", [IndexType.ALL, IndexType.NONE])
@pytest.mark.parametrize("compression", [CompressionType.ZSTD, CompressionType.LZ4])
def test_an_mcap_chunk_over_the_limit_is_refused(tmp_path, monkeypatch, compression, index_types):
    bag = McapFile(write_mcap(tmp_path / "in.mcap", compression=compression, index_types=index_types))
    monkeypatch.setattr(chunks, "MAX_CHUNK_BYTES", 400)
    with pytest.raises(ValueError, match="over the limit of 400"):
        next(bag.records({"/a"}))


@pytest.mark.parametrize("index_types", [IndexType.ALL, IndexType.CHUNK, IndexType.NONE])
@pytest.mark.parametrize("topics", [{"/b"}, {"/a", "/b"}])
def test_overlapping_chunks_play_in_the_order_that_the_library_gives(tmp_path, topics, index_types):
    path = write_mcap(tmp_path / "in.mcap", index_types=index_types)
    with path.open("rb") as file:
        messages = SeekingReader(file).iter_messages(topics, log_time_order=index_types != IndexType.NONE)
        expected = [(channel.topic, message.log_time, message.data) for _, channel, message in messages]
    assert len(expected) >= 6
    assert list(McapFile(path).records(topics)) == expected
