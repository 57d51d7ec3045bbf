"""`loaderlab diagnose SCRIPT`, on scripts that know nothing of loaderlab."""

import json
import os
import re
import signal
import sys

import psutil
import pytest

from loaderlab.commands.cli import main

START = """
import json, multiprocessing, sys, time
import torch
from torch.utils.data import DataLoader

class Remote:
    def __len__(self):
        return 4000
    def __getitem__(self, index):
        time.sleep(0.01)  # a slow network
        return index

def say_workers():
    print(json.dumps([worker.pid for worker in multiprocessing.active_children()]), flush=True)
"""
TRAINING = """
if __name__ == "__main__":
    print(json.dumps(sys.argv[1:]))
    train = DataLoader(Remote(), 8, num_workers=2, multiprocessing_context=sys.argv[1])
    validation = DataLoader(range(6), 2)
    try:
        while True:
            try:
                for step, batch in enumerate(train):
                    if step == 1:
                        say_workers()
                        list(validation)
            except Exception:
                print("caught")
    finally:
        print("tidied up")
"""
METHODS = ["spawn", "fork"] if sys.platform == "linux" else ["spawn"]


def waiting(output):
    return int(re.search(r"spent (\d+)% of that time waiting", output)[1])


def none_is_left(line):
    workers = json.loads(line)
    return len(workers) == 2 and not any(map(psutil.pid_exists, workers))


@pytest.mark.parametrize("method", METHODS)
def test_an_endless_script_is_stopped_and_reported(method, start_script):
    arguments = [method, "--seconds", "9", "-h", "--", "two words"]
    child = start_script(START + TRAINING, *arguments, seconds=1)
    output, errors = child.communicate(timeout=200)
    given, workers, ending, *_ = output.splitlines()
    assert (child.returncode, errors.count("\n"), ending) == (0, 1, "tidied up"), errors
    assert json.loads(given) == arguments and none_is_left(workers) and waiting(output) > 50
    train, validation = output.split("== DataLoader of ")[1:]
    assert train.startswith("Remote, 500 batches") and validation.startswith("range, 3 batches")
    assert "train.py:10  time.sleep(0.01)" in train and "What to try" in train


def test_a_script_that_ends_early_gets_its_own_batches_and_status(start_script):
    source = """
class Doubling(DataLoader):
    def __iter__(self):
        return (2 * batch for batch in super().__iter__())

loader = Doubling(range(40), 4, shuffle=True, generator=torch.Generator().manual_seed(1))
next(iter(loader))
time.sleep(0.2)  # building the model
for batch, again in zip(loader, loader):
    time.sleep(0.05)  # a step on a GPU
    print(batch.tolist(), again.tolist())
sys.exit(7)
"""
    printed = []
    with pytest.raises(SystemExit):
        plainly = (START + source).replace("time.sleep", "float")
        exec(plainly, {"print": lambda *lists: printed.append(" ".join(map(str, lists)))})
    child = start_script(START + source, seconds=100)
    output, _ = child.communicate(timeout=200)
    assert child.returncode == 7 and output.splitlines()[:10] == printed
    assert waiting(output) < 40 and output.count("== ") == 1 and "== Doubling of range" in output


def test_a_failing_script_keeps_its_error(start_script, tmp_path):
    (tmp_path / "settings.py").write_bytes(b"def read():\n    return open('absent.yaml')\n")
    child = start_script("import settings\nsettings.read()\n")
    output, errors = child.communicate(timeout=200)
    lines = errors.splitlines()
    assert child.returncode == 1 and "saw no loop over a DataLoader" in output
    assert "train.py" in lines[2] and lines[-1].startswith("FileNotFoundError")


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals and forked workers")
def test_ctrl_c_gives_the_report_so_far(start_script):
    child = start_script(START + TRAINING, "fork", seconds=1000)
    child.stdout.readline()
    workers = child.stdout.readline()
    os.killpg(child.pid, signal.SIGINT)
    output, errors = child.communicate(timeout=200)
    assert child.returncode == 130 and "interrupted" in errors and "Traceback" not in errors
    assert "== DataLoader of Remote" in output and none_is_left(workers)


def test_bad_arguments_get_one_line(tmp_path, capsys):
    (tmp_path / "a.ipynb").touch()
    for arguments, said in [
        (["python", "train.py"], "python: no such file"),
        ([str(tmp_path / "a.ipynb")], "is a notebook"),
        (["--seconds", "0", __file__], "above 0"),
        (["--"], "nothing to run"),
        (["--", "no-such-program"], "no such program"),
        (["--against", __file__, __file__], "not a report"),
        (["--against", str(tmp_path / "absent.json"), __file__], "absent.json: No such file"),
        (["--out", __file__, __file__], "is not a report"),
        (["--out", f"{__file__}/report.json", __file__], "cannot be written"),
    ]:
        assert main(["diagnose", *arguments]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert said in line
