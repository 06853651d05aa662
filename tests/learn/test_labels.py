import numpy as np

from graphmod import Instance
from graphmod.learn.labels import label_instances


def block(top, bottom, left, right, size=(40, 100)):
    mask = np.zeros(size, bool)
    mask[top:bottom, left:right] = True
    return Instance.from_mask(mask)


def test_the_papers_label_rule():
    truth = np.zeros((40, 100), np.uint8)
    truth[:20, :20], truth[30:, :50], truth[30:, 50:], truth[20:30] = 255, 85, 170, 50
    cases = [
        (block(0, 20, 0, 70), 1),  # IoU .29
        (block(0, 20, 0, 90), -1),  # IoU .22, a fifth on the object
        (block(0, 5, 15, 25), 1),  # IoU .06, half on it
        (block(0, 4, 16, 24), -1),  # IoU .04, half on it
        (block(0, 3, 0, 3), 1),  # IoU .022, all on it
        (block(0, 2, 0, 3), -1),  # IoU .015
        (block(20, 30, 0, 20), -1),  # A shadow
        (block(30, 40, 40, 60), 0),
    ]
    instances, expected = zip(*cases, strict=True)
    assert label_instances(instances, truth).tolist() == list(expected)
    assert not label_instances(instances, None).any()
