import numpy as np
import pytest
import scipy.optimize

from depthsr_ros import Upscaler
from depthsr_ros.dictionary.file import TAPS
from depthsr_ros.evaluation.metrics import rmse
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training import lcc
from depthsr_ros.training.learn import generated_scenes, learn_dictionary
from depthsr_ros.training.regressors import RIDGE, RegressorFit
from depthsr_ros.training.settings import LearningSettings


def unit_patches(count, size=8):
    patches = np.random.default_rng(0).standard_normal((count, size)) * np.geomspace(1, 0.1, size)
    return (patches / np.linalg.norm(patches, axis=1, keepdims=True)).astype(np.float32)


def objective(patches, codes, atoms, locality=True):
    """Equation 2, or equation 1."""
    distances = ((patches[:, None] - atoms) ** 2).sum(2)
    penalties = lcc.PENALTY * distances if locality else lcc.PLAIN_PENALTY
    return ((patches - codes @ atoms) ** 2).sum() + (np.abs(codes) * penalties).sum()


@pytest.mark.parametrize("locality", [True, False])
def test_codes_are_as_good_as_a_general_solvers(locality):
    atoms, patches = np.split(unit_patches(30), [10])
    codes = lcc.lasso_codes(patches, atoms, locality).toarray()
    for patch, code in zip(patches[:, None].astype(float), codes[:, None], strict=True):

        def cost(parts, patch=patch):
            return objective(patch, (parts[:10] - parts[10:])[None], atoms, locality)

        best = scipy.optimize.minimize(cost, np.zeros(20), bounds=[(0, None)] * 20)
        assert objective(patch, code, atoms, locality) <= best.fun + 5e-3


def test_the_atom_update_is_the_minimum_of_equation_2():
    patches = unit_patches(300)
    codes = lcc.lasso_codes(patches, patches[:6], True)
    found = lcc.best_atoms(patches, codes, patches[:6], lcc.PENALTY)
    best = scipy.optimize.minimize(
        lambda flat: objective(patches, codes.toarray(), flat.reshape(6, 8)), np.zeros(48)
    )
    np.testing.assert_allclose(found, best.x.reshape(6, 8), atol=1e-3)


def test_each_iteration_of_algorithm_1_lowers_the_objective():
    patches = unit_patches(1000)
    costs = [
        objective(patches, lcc.lasso_codes(patches, atoms, True).toarray(), atoms)
        for atoms in lcc.learn_atoms(patches, 20, True, np.random.default_rng(0))
    ]
    assert (np.diff(costs) < 0).all()


def test_regressors_are_weighted_ridge_solutions_around_the_shared_one():
    rng = np.random.default_rng(0)
    taps, blocks = np.hsplit(rng.standard_normal((400, TAPS + 4), np.float32), [TAPS])
    atoms, weights = rng.integers(3, size=400, dtype=np.int32), rng.random(400, np.float32)
    fit = RegressorFit(4, 4)
    for part in np.split(np.arange(400), 2):
        fit.add(atoms[part], taps[part], blocks[part], weights[part])

    def ridge(chosen, prior):
        roots = np.sqrt(weights[chosen, None])
        inputs = np.vstack([roots * taps[chosen], RIDGE**0.5 * np.eye(TAPS)])
        return np.linalg.lstsq(inputs, np.vstack([roots * blocks[chosen], RIDGE**0.5 * prior]), rcond=None)[0]

    shared = ridge(atoms >= 0, np.zeros((TAPS, 4)))
    np.testing.assert_allclose(fit.solve(), [ridge(atoms == atom, shared) for atom in range(4)], atol=1e-4)


def test_a_dictionary_for_off_centre_samples_beats_the_centred_one_on_them(tmp_path):
    sensor, settings = Sensor("paper", 0), LearningSettings(scale=4, patches=100_000, atoms=64)
    matched, centred = tmp_path / "matched.npz", tmp_path / "centred.npz"
    learn_dictionary(generated_scenes(0, 4), [sensor], settings).save(matched)
    learn_dictionary(generated_scenes(0, 4), [Sensor("point", 0)], settings).save(centred)
    truth = generate_scene(FIRST_TEST_SEED, 480, 640)
    frame = sensor.observe(truth, 4, np.random.default_rng(0))
    for method in "anchored", "sparse":
        errors = [
            rmse(Upscaler(dictionary=path, scale=4, method=method, edges="soft")(frame).depth, truth)
            for path in (matched, centred)
        ]
        assert errors[0] < errors[1]
