"""Folders of pictures are read in the order in which they were taken."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from graphmod import GraphmodError
from graphmod.video.dates import recorded_at
from graphmod.video.images import natural
from graphmod.video.order import order_taken

TIMES = [datetime(2023, 12, 31, 23, 59, 58) + timedelta(seconds=step) for step in (0, 1, 2, 3, 3700, 50_000)]


def ordered(names, exif=None):
    listed = sorted(names, key=natural)
    order = order_taken(Path("photos"), listed, [exif[names.index(name)] for name in listed] if exif else ())
    return [listed[at] for at in order.positions], order


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d_%H-%M-%S", "IMG_%Y%m%d_%H%M%S", "%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%SZ", "%y%m%d_%H%M%S"),
        *("%d-%m-%Y_%H-%M-%S", "%d.%m.%Y %Hh%Mm%Ss", "%m-%d-%Y %I.%M.%S %p", "%d%m%Y_%H%M%S", "%d%b%Y %H%M%S"),
        *("Screenshot %Y-%m-%d at %-I.%M.%S\u202f%p", "%b %-d, %Y %I-%M-%S%p", "cam2_%Y-%-m-%-d_%H%M%S_motion"),
    ],
)
def test_dates_in_the_usual_spellings(spelling):
    names = [f"{time.strftime(spelling)}.jpg" for time in TIMES]
    found, order = ordered(names)
    assert found == names
    assert (order.began, order.starts.tolist()) == (TIMES[0], [0, 1, 2, 3, 3700, 50_000])


@pytest.mark.parametrize(
    ("stems", "starts"),
    [
        (["IMG_9998", "IMG_9999", "IMG_0001", "IMG_0002"], None),
        (["DSC99990", "DSC00007"], None),
        (["0001", "0002", "5000"], None),
        (["t1", "t1.05", "t1.5", "t2.05"], None),
        (["20240101_000001", "20240101_000002", "20240101_000003"], None),
        (["1704110400", "1704110400.04", "1704110400.2"], [0, 0.04, 0.2]),
        (["1704110400950", "1704110401000"], [0, 0.05]),
        (["20240101_120000_950", "20240101_120001_200"], [0, 0.25]),
        (["20240101_120000_1", "20240101_120000_2", "20240101_120001_1"], [0, 0.5, 1]),
        (["11.59.59 PM", "12.00.01 AM"], [0, 2]),
        (["01-02-2024", "02-02-2024", "03-02-2024"], [0, 86_400, 172_800]),
        (["02-01-2024", "02-02-2024", "02-03-2024"], [0, 86_400, 172_800]),
    ],
)
def test_counters_and_fractions(stems, starts):
    found, order = ordered(names := [f"{stem}.jpg" for stem in stems])
    assert found == names
    assert order.starts is None if starts is None else order.starts == pytest.approx(starts)


def test_exif_orders_what_names_cannot_and_a_clash_is_named(caplog):
    names = ["b7.jpg", "a9.jpg", "c1.jpg", "c2.jpg"]
    found, order = ordered(names, [*TIMES[:3], None])
    assert (found, order.began) == (names, TIMES[0])
    assert "b7.jpg is numbered after a9.jpg" in caplog.text


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["01-02-2024.jpg", "02-01-2024.jpg"], "ambiguous: 02-01-2024.jpg comes before 01-02-2024.jpg"),
        (["cam1_20240101_120000.jpg", "cam2_20240101_120001.jpg"], "another camera"),
    ],
)
def test_an_order_that_cannot_be_told_is_refused(names, cause):
    with pytest.raises(GraphmodError, match=cause):
        ordered(names)


def test_a_files_time_of_day_comes_from_its_name_or_else_its_metadata():
    tags = {"creation_time": "2024-05-01T10:00:00.000000Z"}
    assert recorded_at("ch01_20240501120000", tags) == datetime(2024, 5, 1, 12)
    assert recorded_at("GOPR0017", tags) == datetime(2024, 5, 1, 10, tzinfo=UTC)
    assert recorded_at("GOPR0017", {"creation_time": "1970-01-01T00:00:00Z"}) is None
