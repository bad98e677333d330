"""rosbag2's description of a bag: metadata.yaml, and the copy that newer storage files carry."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from io import StringIO
from typing import Any

from ruamel.yaml import YAML

from depthsr_ros.bags.storage import NewTopic

NO_QOS = ""
"""Every version of rosbag2 plays such a topic as reliable and volatile, like the node's own."""


def load(text: str | bytes) -> Any:
    return _round_trip().load(text)


def dump(document: Any) -> str:
    text = StringIO()
    _round_trip().dump(document, text)
    return text.getvalue()


def add_topics(information: Any, topics: Iterable[NewTopic], counts: Counter[str]) -> None:
    """List `topics` in `information`, spelled as its version demands."""
    version = information["version"]
    for topic in topics:
        entry: dict[str, Any] = {"name": topic.name, "type": topic.type, "serialization_format": "cdr"}
        if version >= 4:
            entry["offered_qos_profiles"] = [] if version >= 9 else NO_QOS
        if version >= 7:
            entry["type_description_hash"] = topic.digest
        information["topics_with_message_count"].append(
            {"topic_metadata": entry, "message_count": counts[topic.name]}
        )
    information["message_count"] += counts.total()


def embedded_with_topics(text: str, topics: Iterable[NewTopic], counts: Counter[str]) -> str:
    """The description that a storage file carries, after `counts` messages were added to that file."""
    information = load(text)
    add_topics(information, topics, counts)
    for file in information.get("files", [])[-1:]:
        file["message_count"] += counts.total()
    return dump(information)


def _round_trip() -> YAML:
    """Leaves the spelling of every value that we do not change as it was."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1 << 20
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
