import json

import cv2
import numpy as np

from depthsr_ros.cli.main import main
from depthsr_ros.simulation.colour import paint, photograph
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene


def test_truth_is_scored_with_its_pictures_and_refused_without(tmp_path, capsys):
    truth, rng = generate_scene(FIRST_TEST_SEED + 1, 240, 320), np.random.default_rng(0)
    for folder in "truth", "pictures":
        (tmp_path / folder).mkdir()
    np.save(tmp_path / "truth" / "room.npy", truth)
    cv2.imwrite(str(tmp_path / "pictures" / "room.png"), photograph(paint(truth, rng), 0.7, rng))
    command = ["evaluate", str(tmp_path / "truth"), "--protocol", "colour", "--sampling", "point"]
    assert main(command) == 1 and "--rgb" in capsys.readouterr().err
    assert not main([*command, "--rgb", str(tmp_path / "pictures"), "--json", str(tmp_path / "out.json")])
    edges, holes = json.loads((tmp_path / "out.json").read_text())["tables"].values()
    shares = {row["method"]: row["share_of_unguided"] for row in edges if row["scale"] == 2}
    assert shares["depthsr, guided"] < 0.9 and shares["depthsr, guided, shifted (-3, 3)"] < 0.9
    assert shares["depthsr, guided, black"] == shares["depthsr, guided, other scene"] == 1
    assert [row["holes"] for row in holes] == ["scattered", "shadows"]
