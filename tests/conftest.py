import numpy as np
import pytest
from hypothesis import settings

from sepfit.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run the command in an empty folder, and return its exit code, output and notes."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code or 0, *capfd.readouterr())

    return command
