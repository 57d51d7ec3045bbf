"""`check`, and a cache folder that cannot be written to."""

import os

import numpy as np
import pytest

from loaderlab.commands.cli import main
from loaderlab.course import check, locations, machine, sample_sets


def test_check_names_what_is_broken_and_passes_the_rest(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(check, "MODULES", ("datasets", "no_such_library"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "datasets.py").write_bytes(b"raise SystemExit('a project of my own')")
    assert main(["check"]) == 1
    said = capsys.readouterr().out
    assert said.count("FAILED") == 1 and "importing no_such_library: ModuleNotFoundError" in said
    assert "workers     ok" in said and "model       warning" in said


@pytest.mark.parametrize("source", ["__version__ = '4.8'", "raise ImportError('libGL.so.1')"])
def test_check_tries_opencv_and_does_not_go_by_package_names(source, tmp_path, monkeypatch):
    (test,) = [test for name, test, *_ in check.CHECKS if name == "OpenCV"]
    (tmp_path / "opencv_python-5.dist-info").mkdir()
    (tmp_path / "opencv_python-5.dist-info/METADATA").write_bytes(b"Name: opencv-python")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "decodes" in test()
    (tmp_path / "cv2.py").write_bytes(source.encode())
    with pytest.raises(RuntimeError, match="older than 4.11|libGL"):
        test()


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_cache_that_cannot_be_made_names_the_variable(command, tmp_path, monkeypatch, capsys):
    (tmp_path / "home").touch()  # a file, since permissions do not bind root
    monkeypatch.delenv("LOADERLAB_CACHE", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: tmp_path / "home" / name)
    monkeypatch.setattr(check, "CHECKS", [check.Check("cache", locations.cache_folder, "")])
    monkeypatch.chdir(tmp_path)
    assert main([command]) != 0
    first = "".join(capsys.readouterr()).splitlines()[0]
    assert "set the environment variable LOADERLAB_CACHE" in first and "home" in first


def test_a_read_only_cache_names_the_variable_only_if_something_is_missing(tmp_path, monkeypatch):
    def denied(path, *_, **__):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path))
    identity = machine.identity()
    monkeypatch.setattr("pathlib.Path.write_bytes", denied)
    assert machine.identity() == identity
    (tmp_path / "salt").unlink()
    with pytest.raises(PermissionError, match="LOADERLAB_CACHE"):
        machine.identity()


def test_a_sample_that_cannot_be_finished_names_the_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path))
    (tmp_path / locations.SAMPLE_EDITION / "web").mkdir(parents=True)
    (tmp_path / locations.SAMPLE_EDITION / "web.sizes").mkdir()  # where a file must be written
    with pytest.raises(OSError, match="LOADERLAB_CACHE.*web.sizes"):
        sample_sets.build_all()


def test_the_versions_of_all_measured_libraries_are_recorded():
    versions = machine.describe()["libraries"]
    assert {"av", "datasets", "pandas", "pyarrow", "pillow", "torch"} < versions.keys()
    assert any(name.startswith("opencv") for name in versions)
    assert versions["numpy"] == np.__version__ and len(versions) >= len(machine.LIBRARIES)
