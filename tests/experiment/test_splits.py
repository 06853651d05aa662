import pytest

from graphmod import GraphmodError
from graphmod.experiment.splits import Split, read_splits

VIDEOS = ["baseline/highway", "baseline/office", "shadow/busStation"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '\ufeff{"1": ["baseline/highway", "thermal/park"]}'),
        ("a.json", '{"test": {"1": ["HIGHWAY"]}}'),
        ("a.yaml", "- Test: ['baseline\\highway']\r\n  train: [office, busStation]"),
        ("a.csv", "\ufeffMy splits\r\n\r\nSplit;Video;Role\r\n1; highway ;Test\r\n;;\r\n"),
        ("1.txt", "\ufeffhighway \r\n\r\n"),
        ("1.txt", "/JPEGImages/480p/highway/00000.jpg /Annotations/480p/highway/00000.png \n" * 2),
        ("a.tsv", "video\tsplit\nhighway\t1\n"),
    ],
)
def test_split_files_as_people_write_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    assert read_splits(tmp_path / name, VIDEOS, VIDEOS) == [Split("1", (VIDEOS[0],), tuple(VIDEOS[1:]))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"1": ["hihgway"]}', "no video named 'hihgway'"),
        ('{"1": {"test": ["highway"], "train": ["highway"]}}', "both trains and tests"),
        ('{"1": {"tset": ["highway"]}}', "needs `test`"),
        ('{"1": ', "cannot read the splits"),
    ],
)
def test_bad_split_files(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(GraphmodError, match=cause):
        read_splits(tmp_path / "a.json", VIDEOS, VIDEOS)
