import numpy as np
from PIL import Image

from tests.helpers import command, save, table
from tests.segment.helpers import SQUARE


def test_png_instances_in_any_encoding(videos, tmp_path):
    ids = SQUARE + 2 * np.eye(20, 30, -18, np.uint8)
    palette = Image.fromarray(ids).convert("P")
    palette.putpalette([9, 9, 9] * 3)
    save(tmp_path / "ids/x/a/0.png", ids.astype(np.uint16) * 1000)
    palette.save(tmp_path / "ids/x/a/1.png")
    save(tmp_path / "ids/b/frame_0.PNG", np.dstack([ids * 0, ids * 50, ids * 0]))
    assert (
        command(
            "nodes",
            videos,
            "-o",
            tmp_path / "work",
            "--instances",
            tmp_path / "ids",
            "--ray",
            "off",
            "--set",
            "scenes=0",
        ).stderr
        == ""
    )
    assert [row["box"] for row in table(tmp_path / "work/nodes")] == [[6, 4, 16, 12], [0, 18, 2, 20]] * 3
