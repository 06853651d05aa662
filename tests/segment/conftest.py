import pytest

from tests.helpers import save
from tests.segment.helpers import SQUARE


@pytest.fixture
def videos(tmp_path):
    for name, number in ((name, number) for name in ("x/a", "y/b") for number in (0, 1)):
        save(tmp_path / "data" / name / f"input/in{number:06}.png", SQUARE * 99)
    return tmp_path / "data"
