"""Nothing that is typed is ignored in silence."""

import pytest

IDLE = {
    "detect --set gcn.width=8": "gcn.width: has no effect on `graphmod detect`",
    "detect --set graph.k=5": "graph.k: has no effect",
    "detect --set seed=3": "seed: has no effect",
    "detect --set device=cuda": "runs on the CPU",
    "detect --ray off --set cluster.max_workers=2": "with --ray off",
    "detect --roi a.txt --roi b.txt": "--roi is given more than once",
    "train --set gcn.width=8": "gcn.width: has no effect on `graphmod train`",
    "run --learners spline --set gcn.width=8": "unless gcn is among the learners",
    "run --protocol graphmod-net --set spline.beta=2": "unless spline is among the learners",
    "run --features paper --set graph.track_weight=1": "have no tracks",
    "run --seed 1 --set seed=2": "seed: is given as both 1 and 2",
    "run --segmenter sam --instances ids": "segmenter: is given as both sam and png",
}


@pytest.mark.parametrize("typed", IDLE)
def test_what_can_have_no_effect_is_refused(cli, tmp_path, typed):
    command, *flags = typed.split(" ")
    done = cli(command, tmp_path, "-o", tmp_path / "out", *flags)
    assert done.status == 1
    assert IDLE[typed] in done.err
    assert not (tmp_path / "out").exists()


def test_a_config_file_may_hold_the_settings_of_other_commands(cli, dataset, tmp_path):
    (tmp_path / "all.yaml").write_text("gcn: {width: 8}\nlearners: spline\nseed: 3")
    assert cli("detect", dataset / "still/a", "-o", tmp_path / "out", "--config", tmp_path / "all.yaml").status == 0
    assert cli("run", dataset, "--dry-run", "--config", tmp_path / "all.yaml", "--seed", 4).status == 0
