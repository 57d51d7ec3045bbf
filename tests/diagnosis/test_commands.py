"""`loaderlab diagnose -- COMMAND`: any way of starting a job, and always a way of stopping it."""

import os
import re
import subprocess
import sys

import pytest
from ranks import TORCHRUN, use_loopback

from loaderlab.commands.cli import main
from loaderlab.diagnosis import job as job_module

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, gloo or a shell")
ENDLESS = """
def main():
    while True:
        for batch in DataLoader(Rows(delay=0.01), 2):
            time.sleep(0.002)
if __name__ == "__main__":
    main()
"""
RANKS = """
import torch.distributed as dist

def train(rank, store=None):
    options = {"init_method": store, "rank": rank, "world_size": 2} if store else {}
    dist.init_process_group("gloo", **options)
    rows = Rows(10**6, delay=0.03 if rank == 1 else 0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    for batch in DataLoader(rows, 4, sampler=DistributedSampler(rows)):
        model(batch).sum().backward()
        if rank == 0:
            torch.save(model.state_dict(), "best.pt")

if __name__ == "__main__":
    if "RANK" in os.environ:
        train(int(os.environ["RANK"]))
    torch.multiprocessing.spawn(train, ["file://" + os.path.abspath("store")], nprocs=2)
"""


def test_a_module_runs_with_its_own_path_sitecustomize_and_settings(job):
    (job.folder / "own").mkdir()
    (job.folder / "own/sitecustomize.py").write_bytes(b"MINE = 'my sitecustomize'")
    job.write(ENDLESS, "own/trainer.py")
    (job.folder / "first.py").write_bytes(
        b"import sys, sitecustomize\n"
        b"print(sitecustomize.MINE, {'torch', 'numpy', 'psutil', 'loaderlab'} & set(sys.modules))\n"
        b"import trainer; trainer.main()"
    )
    path = os.pathsep.join(filter(None, [str(job.folder / "own"), os.environ.get("PYTHONPATH")]))
    found = job.run(sys.executable, "-m", "first", PYTHONPATH=path)
    assert found.returncode == 0 and found.stdout.startswith("my sitecustomize set()")
    assert found.report["waiting"] > 0.7 and found.report["findings"] == []
    assert sys.executable in found.report["interpreter"] and "Device: CPU" in found.text


@linux
@pytest.mark.parametrize("launcher", ["torchrun", "mp.spawn"])
def test_a_job_of_several_ranks_is_stopped_judged_once_and_loses_nothing(
    launcher, job, monkeypatch
):
    job.write(RANKS)
    (job.folder / "best.pt").write_bytes(b"a week of training")
    use_loopback(monkeypatch)
    found = job.run(
        *TORCHRUN if launcher == "torchrun" else [sys.executable], "train.py", seconds=1.5
    )
    assert found.returncode == 0 and "Traceback" not in found.stderr and not job.left_running()
    assert found.report["slowest_rank"] == 1 and found.report["waiting"] > 0.6
    assert "inside its steps (lesson 19)" in found.text
    assert "Rank 1 holds up the others" in found.text and found.text.count("It spent") == 1
    per_step = found.report["step_seconds"] / (1 - found.report["waiting"])
    assert found.report["samples_per_second"] == pytest.approx(2 * 4 / per_step, rel=0.25)
    (kept,) = job.folder.glob("loaderlab-kept/*/best.pt")
    assert kept.read_bytes() == b"a week of training" and kept.parent.name in found.text


@linux
@pytest.mark.parametrize("line", ["{} train.py; touch published", "setsid {} train.py &"])
def test_a_shell_script_is_stopped_before_its_next_command_and_leaves_nothing(line, job):
    job.write(ENDLESS)
    found = job.run("sh", "-c", line.format(sys.executable))
    assert found.report["waiting"] > 0.7 and not job.left_running()
    assert not (job.folder / "published").exists()


def test_a_job_that_refuses_to_stop_or_never_loops_is_killed(job, monkeypatch, capfd):
    monkeypatch.chdir(job.folder)
    monkeypatch.setattr(job_module, "GRACE", 0.5)
    stubborn = """
while True:
    try:
        for batch in DataLoader(Rows(delay=0.005)):
            time.sleep(0.005)
    except BaseException:
        pass
"""
    job.write(stubborn)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        assert main(["diagnose", "--seconds", "0.2", "train.py"]) == 0
        bystander.communicate(b"\n")
    assert bystander.returncode == 0
    assert "waiting for data" in capfd.readouterr().out

    monkeypatch.setattr(job_module, "patience", lambda seconds: 2)
    monkeypatch.setattr(job_module, "REMINDER", 0.5)
    (job.folder / "stuck.py").write_bytes(b"import time\ntime.sleep(999)\n")
    assert main(["diagnose", "stuck.py"]) == 1
    said = capfd.readouterr()
    assert "no loop begins within 2 s" in said.err and "no loop over a DataLoader yet" in said.err
    assert "saw no loop" in said.out and "stuck.py:2  time.sleep(999)" in said.out
    monkeypatch.undo()
    assert not job.left_running()


@linux
def test_the_job_gets_the_same_batches_and_random_numbers_as_without_us(job):
    source = """
import random, numpy as np

class Noisy(Rows):
    def __getitem__(self, index):
        return torch.tensor([index, random.random(), np.random.rand(), torch.rand(1).item()])

class Changing(DataLoader):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.batches = self._get_iterator()
    def _get_iterator(self):
        return (-batch for batch in super()._get_iterator())
    def __iter__(self):
        yield from self.batches

class Counting(torch.utils.data.Sampler):
    def __iter__(self):
        return iter([3, 1, 2])
    def __len__(self):
        print("asked for its length")
        return 3

class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter([[number, torch.ones(2, 2)] for number in range(6)])

random.seed(0), np.random.seed(0), torch.manual_seed(0)
for workers in 0, 2:
    options = {"num_workers": workers, "multiprocessing_context": "fork" if workers else None}
    kept = DataLoader(Noisy(6), 2, shuffle=True, persistent_workers=workers > 0, **options)
    others = Changing(Noisy(6), 2, **options), DataLoader(Stream(), 2, **options)
    for loader in kept, kept, *others, DataLoader(Noisy(6), sampler=Counting(), **options):
        print([batch for batch in loader], random.random(), torch.rand(1))
print(type(iter(kept)).__name__, len(iter(kept)), "END")
"""
    job.write(source)
    plain = subprocess.check_output([sys.executable, job.folder / "train.py"])
    found = job.run(seconds=100)
    assert found.stdout.startswith(plain.decode()) and "Traceback" not in found.stderr


@linux
def test_workers_behind_a_loaders_own_iterator_are_seen(job):
    source = """
class Infinite(DataLoader):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.iterator = super().__iter__()
    def __iter__(self):
        for _ in range(len(self)):
            yield next(self.iterator)

for batch in Infinite(Rows(delay=0.01), 4, num_workers=1, multiprocessing_context="fork"):
    time.sleep(0.002)
"""
    job.write(source)
    found = job.run()
    assert "train.py:12 time.sleep(self.delay)" in found.text and "in 1 worker" in found.text


def test_a_loader_that_only_another_thread_reads_gets_no_verdict(job):
    job.write(
        "import threading\nthreading.Thread(target=list, args=[DataLoader(Rows(99))]).start()"
    )
    found = job.run()
    assert found.report["waiting"] is None and "other than the main one" in found.text


def test_a_second_run_is_compared_with_the_first(job):
    job.write("for batch in DataLoader(Rows(delay=float(sys.argv[1])), 4):\n    time.sleep(0.02)")
    job.run(sys.executable, "train.py", "0.02")
    (job.folder / "report.json").rename(job.folder / "before.json")
    found = job.run(sys.executable, "train.py", "0", options=["--against", "before.json"])
    assert found.report["format"] == 1 and found.report["waiting"] < 0.3
    assert "Against before.json: Samples a second went from" in found.text
    assert float(found.text.split("so the job is ")[-1].split("x as fast")[0]) > 2


def test_a_very_quick_loop_has_all_its_steps_counted_and_its_parts_add_up(job):
    source = """
class Sampler:
    def __iter__(self):
        time.sleep(0.04)  # once in each epoch
        return iter(range(40))

for epoch in range(20):
    for batch in DataLoader(Rows(delay=0.001), sampler=Sampler()):
        pass
"""
    job.write(source)
    found = job.run(seconds=99)
    shares = dict(
        reversed(pair) for pair in re.findall(r"(\d+)% \S+ \S+ (sampler|loading)", found.text)
    )
    assert found.report["steps"] >= 790 and 25 < int(shares["sampler"]) < 60 and found.faults == {}


@linux
def test_the_probe_is_not_a_thread_to_join_and_keeps_no_dataset_alive(job):
    source = """
import threading, weakref
for thread in threading.enumerate()[1:]:
    thread.join()
shards = []
for count in range(8, 40, 4):
    shard = Rows(count)
    shards.append(weakref.ref(shard))
    slow_start = {"multiprocessing_context": "fork", "worker_init_fn": lambda _: time.sleep(0.3)}
    for batch in DataLoader(shard, 2, num_workers=1, **slow_start):
        time.sleep(0.005)
del shard
print("alive:", sum(each() is not None for each in shards))
"""
    job.write(source)
    found = job.run(seconds=99)
    assert found.stdout.startswith("alive: 0") and found.report["waiting"] > 0.7
    assert "started 8 times" in found.faults["workers restarted every epoch"]


def test_an_old_import_finder_of_the_jobs_does_no_harm(job):
    source = b"""
import importlib.util, sys, warnings
class Old:  # as in six before 1.16
    def find_module(self, name, path=None):
        return None
warnings.simplefilter("ignore")
sys.meta_path.insert(1, Old())
print(importlib.util.find_spec("torch").name)
"""
    (job.folder / "look.py").write_bytes(source)
    found = job.run(sys.executable, "look.py")
    assert found.returncode == 0 and found.stdout.startswith("torch"), found.stderr
