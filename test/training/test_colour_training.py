import numpy as np

from depthsr_ros.reconstruction.colour.evidence import CLUES
from depthsr_ros.reconstruction.colour.network import SHIPPED
from depthsr_ros.training import colour


def test_fitting_learns_a_rule_that_no_line_separates():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((5000, CLUES), np.float32)
    is_near = values[:, 0] * values[:, 1] > 0
    for layer in colour.fit(values, is_near, 1000, rng):
        odds = values @ layer[:-1] + layer[-1]
        values = np.maximum(odds, 0)
    assert np.mean((odds[:, 0] > 0) == is_near) > 0.95


def test_the_command_writes_weights_like_the_shipped_ones(tmp_path):
    colour.main([str(tmp_path / "weights.npz"), "--scenes", "2", "--steps", "20"])
    made, shipped = np.load(tmp_path / "weights.npz"), np.load(SHIPPED)
    assert {name: (made[name].shape, made[name].dtype) for name in made} == {
        name: (shipped[name].shape, shipped[name].dtype) for name in shipped
    }
    assert all(np.isfinite(made[name]).all() for name in made)
