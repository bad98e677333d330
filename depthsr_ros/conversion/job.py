"""What to convert, and the account of how it went."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from depthsr_ros.settings import Settings


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    settings: Settings = Settings()
    points: bool = False
    mask: bool = False
    compressed: bool = False
    """A bag's new depth is compressedDepth."""
    overwrite: bool = False
    intrinsics: tuple[float, float, float, float] | None = None
    """fx, fy, cx, cy of the first frame, used instead of camera_info."""
    topic: str = ""
    info_topic: str = ""
    rgb: str = ""
    """A topic, folder or file of colour images, or "auto" for what lies beside the depth."""
    node: str = "depthsr"
    """A bag's new topics go below this name, as the live node's do."""

    @property
    def has_calibration(self) -> bool:
        return bool(self.intrinsics or self.settings.input.calibration)


@dataclass
class Tally:
    written: int = 0
    clouds: int = 0
    passed_over: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """Frames, by cause."""
    uncoloured: Counter[str] = field(default_factory=Counter)
    """Frames that went on without their colour, by cause."""
    examples: dict[str, str] = field(default_factory=dict)
    """What was wrong with the first frame skipped for each cause."""

    def skip(self, cause: str, example: str) -> None:
        self.skipped[cause] += 1
        self.examples.setdefault(cause, example)
