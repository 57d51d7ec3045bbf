"""Makes nbval strict about facts and blind to measurements."""

import atexit
import functools
import os
import shutil
import tempfile

import pytest
from nbval.plugin import IPyNbFile

NUMBER = r"\d[\d,]*(?:\.\d+)?"
VERDICTS = "faster|slower|no difference|inconclusive"
# Applied in order. The last takes the padding, which varies with the width of the figures.
MASKS = {
    rf"measured {NUMBER}x: [a-z, ]+": "measured RATIO: VERDICT",
    rf"{NUMBER}x \({NUMBER}-{NUMBER}\) +(?:{VERDICTS})": "RATIO VERDICT",
    rf"(?<![\w.,])(?<!reported ){NUMBER}x(?!\w)": "RATIO",
    rf"(?<![\w.,]){NUMBER} (?:ns|µs|ms|s)(?!\w)": "TIME",
    # An error depends on the processor's vector code. That it is within its limit does not.
    r"(?:identical|close, [^(\n]*) \(limit ": "WITHIN (limit ",
    r"(?<=\), mean error )[\d.e-]+": "ERROR",
    rf"{NUMBER} MB at peak": "PEAK",
    r"(?m)^On .*:$": "On DATA:",  # quick mode may use less of it
    r" +": " ",
}


@functools.cache
def _temporary_folder() -> str:
    """nbval kills its kernels, so they never remove their own scratch files."""
    folder = tempfile.mkdtemp(prefix="nb")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, IPyNbFile):
        os.environ.setdefault("LOADERLAB_QUICK", "1")
        os.environ["TMPDIR"] = _temporary_folder()
        collector.sanitize_patterns.update(MASKS)
        collector.skip_compare += ("text/html",)  # helpers.show.note: what depends on the machine
