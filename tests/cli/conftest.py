import sys
from types import SimpleNamespace

import pytest

from graphmod.cli.main import main


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the `graphmod` command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["graphmod", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=printed.out, err=printed.err)

    return run
