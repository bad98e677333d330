"""Everything that goes wrong on a robot, mixed. DEPTHSR_SOAK_FRAMES=10000 makes it a real soak."""

import os
import random

import numpy as np
from support.node_rig import BEST_EFFORT, OUTPUTS, RELIABLE, Camera, Rig, info_for, pixels, raw_image, scene

FRAMES = int(os.environ.get("DEPTHSR_SOAK_FRAMES", 400))
ROUND = 50
SIZES = [(48, 64), (96, 128), (37, 53), (120, 160)]
BAD_FRAMES = [
    raw_image(bytes(48), encoding="rgb8", height=4, width=4, step=12),
    raw_image(bytes(5), encoding="16UC1", height=4, width=4, step=8),
    raw_image(b"", encoding="32FC1"),
    raw_image(b"", encoding="16UC1", height=10**5, width=10**5, step=2 * 10**5),
]
CHANGES = [
    {"scale": 3, "cloud.organised": False},
    {"scale": 1, "threads": 1},
    {"scale": 3, "edges": "dull"},
    {"scale": 2, "cloud.organised": True, "threads": 2},
]
CAUSES = {"newer frame", "no subscriber", "unsupported encoding", "malformed frame", "too large"}


def test_the_node_survives_with_flat_memory_and_accounts_for_every_frame():
    rng = random.Random(0)
    with Rig() as rig:
        node = rig.upscaler()
        camera, outputs = Camera(rig, info=info_for()), rig.listen(OUTPUTS)
        rig.connect(camera, outputs)
        memory_mb = []
        for index in range(FRAMES // ROUND):
            size = SIZES[(index + index // 4) % len(SIZES)]
            if index % 4 == 1:
                camera.close()
                reliable = index % 8 == 5
                camera = Camera(rig, qos=RELIABLE if reliable else BEST_EFFORT, info=info_for())
                rig.report(
                    lambda report, reliable=reliable: (report["input_reliability"] == "reliable") == reliable
                )
                rig.connect(camera, outputs)
            camera.info = info_for(*size)
            change = rig.start_setting(CHANGES[index % len(CHANGES)])
            for _ in range(ROUND):
                depth = scene(*size) if rng.random() < 0.5 else scene(*size) / np.float32(1000)
                depth[rng.randrange(size[0]) :][:3, :20] = 0
                stamp = rng.choice([0, rng.randrange(1, 900)])
                if rng.random() < 0.15:
                    camera.send(rng.choice(BAD_FRAMES), stamp)
                    rig.pause(0.002)
                elif rng.random() < 0.1 or not camera.reliable:
                    camera.send(depth, stamp)
                    rig.pause(0.002 if camera.reliable else 0.01)
                else:
                    rig.through(camera, {"image": outputs["image"]}, depth, stamp)
            rig.until(change.done)
            assert change.result().result.successful == (index % len(CHANGES) != 2)
            for messages in outputs.values():
                messages.clear()
            memory_mb.append(node.memory_mb())

        assert rig.set({"scale": 2}).successful
        wall = np.full((24, 32), 2000, np.uint16)
        np.testing.assert_array_equal(
            pixels(rig.connect(camera, outputs, wall)["image"]), np.full((48, 64), 2000)
        )
        report = rig.report(lambda report: report["input_rate_hz"] == report["output_rate_hz"] == 0)
        assert node.stop() == 0
        assert "Traceback" not in node.output

    drops = {
        key.removeprefix("dropped."): int(count)
        for key, count in report.items()
        if key.startswith("dropped.")
    }
    half = len(memory_mb) // 2
    print(f"\nreceived {report['received']:.0f}, published {report['published']:.0f}, dropped {drops}")
    print(f"memory by tenths, MB: {[round(mb, 1) for mb in memory_mb[:: max(len(memory_mb) // 10, 1)]]}")
    assert report["received"] == report["published"] + sum(drops.values())
    assert report["received"] > 0.8 * FRAMES
    assert report["published"] > 0.4 * FRAMES
    assert CAUSES >= drops.keys() >= CAUSES - {"newer frame", "no subscriber"}
    assert max(memory_mb[half:]) - max(memory_mb[:half]) < 20
