import subprocess
import sys
from pathlib import Path


def test_damaged_jpegs_give_pixels_or_our_error_and_never_a_crash():
    command = [sys.executable, "-X", "faulthandler", "-m", "images.fuzz", "0", "3000"]
    child = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[1], timeout=300)
    assert (child.returncode, child.stderr.decode()) == (0, "")
    read, refused = map(int, child.stdout.split())
    assert read > 200 and refused > 200
