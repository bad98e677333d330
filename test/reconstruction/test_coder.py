import numpy as np
import pytest

from depthsr_ros.reconstruction.coder import SparseCoder


def pursued(x, low_atoms, sparsity):
    unit = low_atoms / np.linalg.norm(low_atoms, axis=1, keepdims=True)
    near = np.argsort(np.linalg.norm(low_atoms - x / np.linalg.norm(x), axis=1))[: len(low_atoms) // 10]
    chosen, residual = [], x
    for _ in range(sparsity):
        chosen.append(near[np.argmax(np.abs(unit[near] @ residual))])
        weights = np.linalg.lstsq(unit[chosen].T, x, rcond=None)[0]
        residual = x - weights @ unit[chosen]
    return chosen, weights


def coded(features, low_atoms, sparsity):
    atoms, weights = (np.empty((len(features), sparsity), kind) for kind in (np.int32, np.float32))
    SparseCoder(low_atoms).code(features, atoms, weights)
    return atoms, weights


@pytest.mark.parametrize("sparsity", [1, 3, 4, 8])
def test_the_coder_is_orthogonal_matching_pursuit_at_any_sparsity(sparsity):
    rng = np.random.default_rng(0)
    low_atoms, features = 0.2 * rng.standard_normal((210, 24), "f4"), rng.standard_normal((31, 24), "f4")
    atoms, weights = coded(features, low_atoms, sparsity)
    expected = [pursued(x, low_atoms, sparsity) for x in features]
    np.testing.assert_array_equal(atoms, [chosen for chosen, _ in expected])
    np.testing.assert_allclose(weights, [found for _, found in expected], atol=1e-4)


def test_pursuit_stops_once_the_atoms_span_the_space():
    rng = np.random.default_rng(0)
    low_atoms, features = rng.standard_normal((50, 2), "f4"), rng.standard_normal((5, 2), "f4")
    assert not coded(features, low_atoms, 4)[1][:, 2:].any()
