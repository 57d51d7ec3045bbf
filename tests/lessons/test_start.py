"""start.py's decisions, with the installers replaced by a recorder."""

import importlib.util
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def start(tmp_path, monkeypatch):
    for name in ("start.py", "pyproject.toml", "environment.yml"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("start", tmp_path / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.steps, module.failing = [], set()

    def succeeds(tool, *arguments):
        step = "conda" if arguments[0] == "env" else arguments[1]
        module.steps.append(step)
        assert step != "pip" or "--prefer-binary" in arguments
        (module.VENV / "bin").mkdir(parents=True, exist_ok=True)
        (module.VENV / "bin/python").touch()
        return step not in module.failing

    module.succeeds = succeeds
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr(shutil, "which", lambda name: name if name == "conda" else None)
    return module


def test_conda_is_preferred_and_set_up_happens_once(start):
    start.set_up()
    start.set_up()
    assert start.steps == ["conda"]


def test_without_conda_it_uses_pip(start, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    start.set_up()
    assert start.steps == ["venv", "pip"]


def test_a_failed_set_up_starts_afresh(start):
    start.failing = {"conda", "pip"}
    with pytest.raises(SystemExit, match="Set-up failed"):
        start.set_up()
    (start.VENV / "debris").touch()
    start.failing = set()
    start.set_up()
    assert start.steps == ["conda", "venv", "pip", "conda"]
    assert not (start.VENV / "debris").exists() and not start.INCOMPLETE.exists()


def test_changed_dependencies_update_the_environment_in_place(start):
    start.set_up()
    (start.VENV / "mine").touch()
    (start.ROOT / "pyproject.toml").write_bytes(b"changed")
    start.set_up()
    assert start.steps == ["conda", "pip"] and (start.VENV / "mine").exists()


@pytest.mark.parametrize(
    ("system", "processor", "version", "python", "cause"),
    [
        ("Darwin", "arm64", "14.5", (3, 13), None),
        ("Darwin", "x86_64", "14.5", (3, 13), "Intel Mac.*Colab"),
        ("Darwin", "arm64", "12.7", (3, 13), "before macOS 13"),
        ("Windows", "ARM64", "win-amd64", (3, 14), None),
        ("Windows", "ARM64", "win-arm64", (3, 14), "64-bit x86 Python"),
        ("Windows", "AMD64", "win-amd64", (3, 15), "3.11 to 3.14.*conda"),
        ("Linux", "aarch64", "2.28", (3, 11), None),
        ("Linux", "x86_64", "2.17", (3, 11), "glibc 2.28"),
        ("Linux", "x86_64", "", (3, 11), "glibc 2.28"),
        ("Linux", "armv7l", "2.36", (3, 11), "64-bit Arm"),
        ("Linux", "x86_64", "2.36", (3, 10), "3.11 to 3.14"),
    ],
)
def test_a_system_without_wheels_is_refused_before_anything_is_installed(
    system, processor, version, python, cause, start, monkeypatch
):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    start.platform = Mock(system=lambda: system, machine=lambda: processor)
    start.platform.mac_ver.return_value = [version]
    start.platform.libc_ver.return_value = ("glibc" if version else "", version)
    start.sysconfig = Mock(get_platform=lambda: version, get_config_var={}.get)
    start.sys = Mock(version_info=python, exit=sys.exit)
    with pytest.raises(SystemExit, match=cause) if cause else nullcontext():
        start.set_up()
    assert start.steps == ([] if cause else ["venv", "pip"])


def test_an_unknown_command_installs_nothing(start):
    assert start.main(["dance"]) == 2 and start.steps == []


def test_a_diagnosed_job_keeps_the_python_that_its_user_has(start):
    start.os.environ["PATH"] = "my-gpu-environment"
    start.hand_over = lambda command: 0
    assert start.main(["diagnose", "train.py"]) == 0
    assert start.os.environ["PATH"].startswith("my-gpu-environment")
    assert start.os.environ["LOADERLAB_PYTHON"] == start.sys.executable
