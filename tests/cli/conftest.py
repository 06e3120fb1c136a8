import json
import re
import shlex

import pytest

from ksatgraph.cli import main
from tests.commands import named_options, options_of


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a line in this process, and fails if its messages advise an option that the command lacks."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.cnf").write_text("p cnf 7 3\n1 -2 0\n2 3 4 0\n-4 5 0\n")
    (tmp_path / "none.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")

    def run(line):
        try:
            main(shlex.split(line))
            status = 0
        except SystemExit as stop:
            status = stop.code
        output, errors = capsys.readouterr()
        errors = re.sub("ksatgraph: compiling.*\n", "", errors)
        assert named_options(errors) <= set(options_of(line)) | named_options(line), errors
        return status, json.loads(output) if "--json" in line and output else output, errors

    return run
