"""Every setting of the pipeline, once."""

from __future__ import annotations

from dataclasses import dataclass

from depthsr_ros.base.declaration import Group, setting

MAX_SCALE = 8
STREAM_ONLY = (
    *("cloud.", "fusion.", "input.radial", "input.rectification", "input.calibration"),
    *("rgb.enabled", "rgb.max_offset_s", "rgb.any_frame"),
)
"""How the names start of the settings that need a camera or its earlier frames, which an `Upscaler` lacks."""


@dataclass(frozen=True)
class HoleSettings(Group):
    max_width_px: int = setting(8, "Fill holes up to this many input pixels across; 0 fills none.", (0, 16))
    remove_speckles: bool = setting(True, "Treat a lone pixel far from all its neighbours as a hole.")


@dataclass(frozen=True)
class DenoiseSettings(Group):
    strength: float = setting(
        1.0, "Multiplies the noise estimated from each frame; 0 turns denoising off.", (0, 4)
    )


@dataclass(frozen=True)
class ShockSettings(Group):
    enabled: bool = setting(
        True, "Run the Shock filter, for as many steps as the dictionary was trained with."
    )


@dataclass(frozen=True)
class FusionSettings(Group):
    frames: int = setting(
        8,
        "Average each surface over about this many frames, following the camera; 1 turns that off.",
        (1, 64),
    )


@dataclass(frozen=True)
class InputSettings(Group):
    unit_m: float = setting(
        0.0, "Metres per input count; 0 means millimetres for integers and metres for floats.", (0, 1000)
    )
    radial: bool = setting(False, "The input holds range along each ray, not z. Needs calibration.")
    rectification: str = setting(
        "auto",
        "Whether lens distortion is already removed; auto says yes for a topic with 'rect' in its name.",
        choices=("auto", "rectified", "raw"),
    )
    calibration: str = setting("", "A calibration file, used instead of camera_info.")


@dataclass(frozen=True)
class OutputSettings(Group):
    encoding: str = setting(
        "auto",
        "16UC1 is millimetres and 32FC1 metres; auto gives 16UC1 for integers and 32FC1 for floats.",
        choices=("auto", "16UC1", "32FC1"),
    )


@dataclass(frozen=True)
class CloudSettings(Group):
    stride: int = setting(1, "Take every n-th output pixel, in both directions.", (1, 64))
    min_columns: int = setting(
        1, "Lower the stride where it would leave fewer columns, so a coarse sensor stays whole.", (1, 10_000)
    )
    keep_nearest: bool = setting(
        False, "With a stride, take the nearest point of each n by n cell, so that no thin obstacle is lost."
    )
    min_range_m: float = setting(0.0, "Leave out points whose depth is smaller.", (0, 1000))
    max_range_m: float = setting(0.0, "Leave out points whose depth is larger; 0 means no limit.", (0, 1000))
    max_rate_hz: float = setting(
        0.0, "Make at most this many clouds a second; 0 means one a frame.", (0, 1000)
    )
    organised: bool = setting(
        True, "Keep the image's grid, with NaN for no depth; false keeps valid points only."
    )
    include_filled: bool = setting(
        True, "Include every guess; false keeps only the pixels whose mask is 255."
    )
    axes: str = setting(
        "optical",
        "optical has z forward; body has x forward and z up; auto is body unless frame_id has 'optical'.",
        choices=("optical", "body", "auto"),
    )

    def __post_init__(self) -> None:
        if 0 < self.max_range_m <= self.min_range_m:
            raise ValueError("cloud.max_range_m must be above cloud.min_range_m, or 0 for no limit")


@dataclass(frozen=True)
class RgbSettings(Group):
    enabled: bool = setting(
        False, "Take colour images, and give the cloud an rgb field. Remapping rgb sets it."
    )
    max_offset_s: float = setting(
        0.05, "Pair depth with the colour that is stamped nearest, if at most this far off.", (0, 10)
    )
    guide: bool = setting(True, "Let colour place edges and fill holes, where it agrees with the depth.")
    any_frame: bool = setting(False, "Take colour whose frame_id is not the depth's, as infrared's often is.")


@dataclass(frozen=True)
class Settings(Group):
    scale: int = setting(
        2, "Output pixels per input pixel, each way; 1 cleans without upscaling.", (1, MAX_SCALE)
    )
    method: str = setting(
        "anchored",
        "anchored applies the nearest atom's regressor; sparse is the paper's sparse coding.",
        choices=("anchored", "sparse"),
    )
    edges: str = setting(
        "sharp",
        "sharp puts every edge pixel on a measured surface; soft keeps the least-squares estimate.",
        choices=("sharp", "soft"),
    )
    dictionary: str = setting("", "A dictionary file; empty means the shipped one for the scale (2, 3 or 4).")
    threads: int = setting(2, "Threads to compute with.", (1, 64))
    holes: HoleSettings = HoleSettings()
    denoise: DenoiseSettings = DenoiseSettings()
    shock: ShockSettings = ShockSettings()
    fusion: FusionSettings = FusionSettings()
    input: InputSettings = InputSettings()
    output: OutputSettings = OutputSettings()
    cloud: CloudSettings = CloudSettings()
    rgb: RgbSettings = RgbSettings()

    def stream_only(self) -> list[str]:
        """The names of the settings that differ from their defaults, and that only a `Stream` acts on."""
        values, defaults = self.values(), Settings().values()
        return [name for name in values if name.startswith(STREAM_ONLY) and values[name] != defaults[name]]

    def for_upscaler(self) -> Settings:
        """These settings, with those of `stream_only` back at their defaults."""
        return self.updated({name: Settings().values()[name] for name in self.stream_only()})


@dataclass(frozen=True)
class CompressedSettings(Group):
    max_rate_hz: float = setting(
        8.0, "Compress at most this many frames a second for remote viewers; 0 means all.", (0, 1000)
    )


@dataclass(frozen=True)
class NodeSettings(Settings):
    """With those that only the live node has."""

    compressed: CompressedSettings = CompressedSettings()
