import pytest
import torch

from graphmod import GraphmodError, device
from graphmod.config import resolve


def test_a_card_that_torch_cannot_use_is_passed_over_or_named(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nMore lines")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(device, "_cuda_fault", device._cuda_fault.__wrapped__)
    assert device.pick_device("auto").type == "cpu"
    with pytest.raises(GraphmodError, match="no kernel image is available; use"):
        device.pick_device("cuda")


def test_a_batch_is_halved_until_it_fits():
    def work(items):
        if sum(items) > 5:
            raise torch.OutOfMemoryError
        return items

    assert list(device.in_fitting_batches(work, [1, 2, 3, 4])) == [[1, 2], [3], [4]]
    with pytest.raises(GraphmodError, match="ran out of memory"):
        list(device.in_fitting_batches(work, [1, 6]))


def test_only_wide_features_or_the_users_word_make_a_sweep_ask_for_gpus():
    settings = {}, {"preset": "paper"}, {"device": "cuda"}
    assert [resolve(one).solving_device for one in settings] == ["cpu", "auto", "cuda"]
