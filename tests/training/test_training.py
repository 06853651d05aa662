import shutil

import pytest
from PIL import Image

import graphmod
from graphmod.learn.model import load_model
from tests.helpers import f_measure, save, walker, write_video
from training import proposer
from training.classifier import Clips
from training.recipe import Recipe, train_all

TOY = Recipe(proposer.Schedule(rounds=2, examples=3, steps=2), Clips(3, 16), Clips(0, 0), graph_steps=10)


@pytest.fixture
def data(tmp_path):
    frames, truth = (part[20:50] for part in walker())
    write_video(tmp_path / "data/davis/walk/video.mp4", frames)
    for number, mask in enumerate(truth, 1):
        save(tmp_path / f"data/davis/walk/groundtruth/gt{number:06}.png", mask)
    shutil.copytree(tmp_path / "data/davis/walk", tmp_path / "data/davis/reserved")
    (tmp_path / "data/validation.txt").write_text("davis/reserved\n")
    write_video(tmp_path / "data/nuisance/calm.mp4", walker()[0][:12])
    (tmp_path / "data/cutouts").mkdir()
    Image.new("RGBA", (20, 40), "red").save(tmp_path / "data/cutouts/box.webp")
    return tmp_path / "data"


def test_training_runs_to_the_end_resumes_and_leaves_validation_videos_alone(data, tmp_path, monkeypatch, capsys):
    taken, step = [], proposer.Trainer.step

    def interrupted_once(trainer, *arguments):
        taken.append(trainer.steps)
        if taken == [0, 1, 2]:
            raise KeyboardInterrupt
        return step(trainer, *arguments)

    monkeypatch.setattr(proposer.Trainer, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train_all(data, tmp_path / "scratch", tmp_path / "out", TOY)
    train_all(data, tmp_path / "scratch", tmp_path / "out", TOY)
    assert taken == [0, 1, 2, 2, 3]
    assert "Round 2 of 2" in capsys.readouterr().out
    model = tmp_path / "out/fast.safetensors"
    assert load_model(model).card.trained_on == ["davis/walk", "nuisance/calm"]
    assert not list((tmp_path / "scratch").rglob("*reserved*"))
    frames, truth = walker()
    found = graphmod.detect(frames, model=model, proposer=str(tmp_path / "out/proposer-tuned.onnx"), sensitivity=1)
    assert f_measure([frame.mask for frame in found], truth) > 0.7
