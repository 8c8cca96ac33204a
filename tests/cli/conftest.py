import shlex

import matplotlib.pyplot as plt
import pytest

from leanfit.cli.main import main


@pytest.fixture
def leanfit(tmp_path, monkeypatch, capsys, flowers):
    """Run a command line beside iris.csv, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    flowers.to_csv("iris.csv", index=False)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        plt.close("all")
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refused(leanfit, tmp_path):
    """Run a command that must fail in one line and touch no file, and return that line."""

    def run(line):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        status, output, errors = leanfit(line)
        assert (status > 0, output, errors.count("\n")) == (True, "", 1), errors
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return errors

    return run
