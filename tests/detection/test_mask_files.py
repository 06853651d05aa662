import os

import numpy as np

import graphmod
from graphmod.detection.mask_files import write_mask
from graphmod.store.layout import Layout
from tests.helpers import load


def test_empty_masks_share_a_few_files_that_cannot_be_painted_in(tmp_path):
    paths = Layout(tmp_path)
    for index in range(2500):
        write_mask(paths, "a", index, (30, 40), [graphmod.Instance.from_mask(np.ones((2, 2)))] * (index == 7))
    write_mask(paths, "b", 0, (20, 20), [])
    files = [paths.mask("a", index).stat() for index in range(2500)]
    assert len({file.st_ino for file in files}) == 4
    assert [index for index, file in enumerate(files) if file.st_mode & 0o222] == [7]
    np.testing.assert_array_equal(load(paths.mask("a", 2499)), np.zeros((30, 40), np.uint8), strict=True)
    assert (load(paths.mask("a", 7)).sum(), load(paths.mask("b", 0)).shape) == (4 * 255, (20, 20))


def test_a_disk_without_links_gets_whole_files(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    write_mask(Layout(tmp_path), "a", 0, (30, 40), [])
    assert load(tmp_path / "masks/a/bin000001.png").shape == (30, 40)
