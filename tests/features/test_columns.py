from graphmod.columns import as_markdown
from graphmod.features.columns import APPEARANCE_TABLE, FRAME_TABLE, TRACK_TABLE
from graphmod.motion.planes import PLANE_TABLE
from tests.helpers import ROOT


def test_the_manual_lists_every_plane_and_column_as_the_code_does():
    page = (ROOT / "docs/columns.md").read_text()
    for table in (PLANE_TABLE, FRAME_TABLE, TRACK_TABLE, APPEARANCE_TABLE):
        assert as_markdown(table) in page, f"docs/columns.md needs this table:\n{as_markdown(table)}"
