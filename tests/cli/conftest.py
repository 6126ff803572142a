import sys

import pytest

from evorules._cli.app import main


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, in a scratch folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def call(line, *more, status=0):
        monkeypatch.setattr(sys, "argv", ["evorules", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return call
