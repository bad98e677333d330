"""`record FILE` saves generated frames and what `Stream` makes of them; `check FILE` compares."""

import platform
import sys

import numpy as np

from depthsr_ros import Stream

# Sums run in another order at another vector width, so a pixel on a threshold may fall either way.
TOLERANCE_MM = 1
MOST_DIFFERENT_SHARE = 0.002


def generated() -> dict[str, np.ndarray]:
    """A swaying stereo camera. The width is no multiple of any vector's."""
    from depthsr_ros.base.depth import from_metres
    from depthsr_ros.simulation.sensors import STEREO
    from depthsr_ros.simulation.sequence import Rig, room_sequence

    rig = Rig(STEREO, 211, 150)
    frames = [from_metres(shot.depth, np.uint16) for shot in room_sequence(rig, 6)]
    return {"frames": np.array(frames), "intrinsics": np.array(rig.intrinsics())}


def outputs(frames: np.ndarray, intrinsics: np.ndarray, scale: int) -> dict[str, np.ndarray]:
    """Of the last frame, which fusion has built from all. Lengths are in millimetres."""
    stream = Stream(scale=scale, intrinsics=tuple(intrinsics))
    for number, depth in enumerate(frames):
        frame = stream(depth, 1 + number / 30)
    made = {"depth": frame.depth, "mask": frame.mask, "cloud": 1000 * np.nan_to_num(frame.cloud())}
    stream.reset()
    assert (stream(frames[-1], 9.0).depth != frame.depth).mean() > 0.3, "fusion did nothing"
    return {f"{name} x{scale}": values.astype(np.float32) for name, values in made.items()}


def main(action: str, path: str) -> None:
    known = generated() if action == "record" else dict(np.load(path))
    made = {}
    for scale in (1, 2, 4):
        made |= outputs(known["frames"], known["intrinsics"], scale)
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
