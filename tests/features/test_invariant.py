import numpy as np

from graphmod import Instance
from graphmod.features.columns import STORED_COLUMNS
from graphmod.features.invariant import invariant_features
from graphmod.synthetic.scene import Scene
from tests.motion.helpers import motions_of


def test_invariant_features_tell_movers_from_parked_things_at_any_resolution():
    scene = Scene(0, ("pan",))
    motion, owners = motions_of(scene, range(30, 31))[0], scene.render(30)[1]
    seen = [number for number in range(1, len(scene.actors) + 1) if (owners == number).sum() > 80]
    moves = np.array([scene.actors[number - 1].moves for number in seen])
    small, steps = invariant_features([Instance.from_mask(owners == number) for number in seen], motion, scene.size)
    doubled = [Instance.from_mask(np.kron(owners == number, np.ones((2, 2)))) for number in seen]
    large, large_steps = invariant_features(doubled, motion, (360, 480))
    np.testing.assert_allclose(large, small)
    np.testing.assert_allclose(large_steps, 2 * steps)
    probability = small[:, STORED_COLUMNS.index("probability")]
    assert probability[moves].min() > probability[~moves].max()
