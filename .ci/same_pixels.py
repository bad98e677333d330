"""`record FILE` saves generated frames and what `Stream` makes of them; `check FILE` compares."""

import platform
import sys

import numpy as np

from depthsr_ros import Stream

# Sums run in another order at another vector width, so a pixel on a threshold may fall either way.
TOLERANCE_MM = 1
MOST_DIFFERENT_SHARE = 0.002


def generated() -> dict[str, np.ndarray]:
    """A swaying camera with colour. The width is no multiple of any vector's."""
    from depthsr_ros.base.depth import from_metres
    from depthsr_ros.simulation.camera import SimulatedCamera

    camera, times_s = SimulatedCamera(211, 150), np.arange(6) / 30
    return {
        "frames": np.array([from_metres(camera.frame(time_s), np.uint16) for time_s in times_s]),
        "pictures": np.array([camera.picture(time_s) for time_s in times_s]),
        "lens": np.array(camera.intrinsics),
    }


def outputs(known: dict[str, np.ndarray], scale: int, guided: bool) -> dict[str, np.ndarray]:
    """Of the last frame, which fusion has built from all. Lengths are in millimetres."""
    stream = Stream(scale=scale, intrinsics=tuple(known["lens"]))
    for number, (depth, picture) in enumerate(zip(known["frames"], known["pictures"], strict=True)):
        frame = stream(depth, 1 + number / 30, rgb=picture if guided else None)
    assert frame.fusion.fused_share > 0.5
    assert not guided or not frame.result.guidance.stood_down
    made = {"depth": frame.depth, "mask": frame.mask, "cloud": 1000 * np.nan_to_num(frame.cloud())}
    return {
        f"{name} x{scale}{' with colour' * guided}": values.astype(np.float32)
        for name, values in made.items()
    }


def main(action: str, path: str) -> None:
    known = generated() if action == "record" else dict(np.load(path))
    made = {}
    for scale, guided in ((1, False), (2, False), (2, True), (4, False)):
        made |= outputs(known, scale, guided)
    if action == "record":
        np.savez(path, **known, **made)
        return
    shares = {name: np.mean(np.abs(values - known[name]) > TOLERANCE_MM) for name, values in made.items()}
    for name, share in shares.items():
        print(f"{platform.machine()}, {name}: {share:.4%} differ by over {TOLERANCE_MM}")
    if max(shares.values()) > MOST_DIFFERENT_SHARE:
        sys.exit(f"Over {MOST_DIFFERENT_SHARE:.1%} of the values differ.")


if __name__ == "__main__":
    main(*sys.argv[1:])
