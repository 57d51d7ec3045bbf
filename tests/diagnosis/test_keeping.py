"""A watched job loses none of the files that were there before it."""

import sys
from importlib.util import find_spec

import pytest

from loaderlab.diagnosis.probe import keeping

WAYS = {
    "open": "open(NAME, 'w').close()",
    "pathlib": "pathlib.Path(NAME).write_bytes(b'new')",
    "in place": "open(NAME, 'r+b', buffering=0).write(b'new')",
    "os.open": "os.close(os.open(NAME, os.O_WRONLY | os.O_TRUNC))",
    "truncate": "os.truncate(NAME, 1)",
    "remove": "os.remove(NAME)",
    "replace": "open('new', 'w').close(); os.replace('new', NAME)",
    "rotate": "os.rename(NAME, NAME + '.1'); os.remove(NAME + '.1')",
    "copy": "shutil.copy('train.py', NAME)",
    "twice": "open(NAME, 'w').write('new'); open(NAME, 'w').close()",
    "another folder": "os.chdir('..'); open(os.path.join(HERE, NAME), 'w').close(); os.chdir(HERE)",
    "np.save": "np.save(open(NAME, 'wb'), [1])",
    "torch.save": "torch.save(1, NAME)",
    "script": "torch.jit.script(torch.nn.ReLU()).save(NAME)",
    "keyword": "from torch import save; save(1, f=pathlib.Path(NAME))",
    "child": "subprocess.run([sys.executable, '-c', f'open({NAME!r}, \"w\")'])",
    "run 1/a/last": "shutil.rmtree('run 1')",
}


def test_every_way_of_losing_a_file_keeps_the_old_one(job, tmp_path_factory):
    ways = dict(WAYS)
    if find_spec("safetensors"):
        ways["safetensors"] = "import safetensors.numpy as s; s.save_file({'a': np.ones(1)}, NAME)"
    outside = tmp_path_factory.mktemp("elsewhere") / "outside"
    ways[str(outside)] = "open(NAME, 'w').close()"
    for name in (*ways, "log", "only read"):
        (job.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (job.folder / name).write_bytes(f"old {name}".encode())
    lines = ["import pathlib, shutil, subprocess, numpy as np", "HERE = os.getcwd()"]
    lines += [f"NAME = {name!r}; {code}" for name, code in ways.items()]
    lines += ["open('log', 'a').write('more'); open('only read').read()"]
    lines += ["open('made', 'w').write('1'); open('made', 'w').write('2'); os.remove('made')"]
    job.write("\n".join(lines))
    found = job.run()
    kept = [path for path in job.folder.glob("loaderlab-kept/**/*") if path.is_file()]
    assert found.returncode == 0, found.stderr
    assert sorted(path.read_bytes() for path in kept) == sorted(f"old {n}".encode() for n in ways)
    assert f"changed or deleted {len(ways)} files" in found.text


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_link_is_followed_for_a_write_and_kept_itself_when_it_is_deleted(tmp_path):
    (tmp_path / "epoch 9").write_bytes(b"weights")
    (tmp_path / "last").symlink_to("epoch 9")
    keeper = keeping.Keeper(str(tmp_path / "none"), str(tmp_path / "kept"), str(tmp_path), 1e12)
    keeper.before_overwrite(tmp_path / "last")
    keeper.audit("os.remove", (tmp_path / "last", -1))
    assert (tmp_path / "kept/last").is_symlink()
    assert (tmp_path / "kept/epoch 9").read_bytes() == b"weights"


def test_a_write_is_refused_if_the_old_file_cannot_be_kept(job):
    (job.folder / "loaderlab-kept").touch()  # a file, since permissions do not bind root
    (job.folder / "best.pt").write_bytes(b"old")
    (job.folder / "save.py").write_bytes(b"open('best.pt', 'w')")
    found = job.run(sys.executable, "save.py")
    assert found.returncode == 1 and "stopped the job before it changed" in found.stderr
    assert (job.folder / "best.pt").read_bytes() == b"old"


def test_rotating_checkpoints_loses_neither_of_the_old_ones(job):
    for name in "last", "prev":
        (job.folder / name).write_bytes(name.encode())
    rotate = (
        b"import os\nfor _ in range(3): os.replace('last', 'prev'); open('last', 'w').write('n')"
    )
    (job.folder / "rotate.py").write_bytes(rotate)
    assert "changed or deleted 2 files" in job.run(sys.executable, "rotate.py").text
    assert {path.read_bytes() for path in job.folder.glob("loaderlab-kept/*/*")} == {
        b"last",
        b"prev",
    }
