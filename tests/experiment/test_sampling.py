import numpy as np
import pytest

from graphmod.config import resolve
from graphmod.experiment.protocols import Solve
from graphmod.experiment.sampling import Sampler
from graphmod.experiment.splits import Split


@pytest.mark.parametrize("sampling", ["node", "frame"])
def test_labels_come_only_from_training_videos(sampling):
    labels, frames = np.tile(np.int8([1, -1, -1, 0]), 750), np.arange(3000) // 4
    spans = {name: slice(1000 * at, 1000 * at + 1000) for at, name in enumerate("abc")}
    sampler, split = Sampler(labels, frames, spans, resolve({"sampling": sampling})), Split("1", ("b",), ("a", "c"))
    validation = sampler.validation(split)
    first, second = (sampler.training(Solve(split, "gcn", 0.1, repetition), validation) for repetition in (1, 2))
    assert (validation == 1).sum() == (validation == -1).sum() == 15
    assert not (first[spans["b"]].any() or validation[spans["b"]].any() or (first * validation).any())
    assert (first != second).any()
    assert np.count_nonzero(first) == 300 if sampling == "node" else len(set(frames[first != 0])) == 50
    assert set(sampler.training(Solve(split, "gcn", 1e-6, 1), validation)) == {-1, 0, 1}
