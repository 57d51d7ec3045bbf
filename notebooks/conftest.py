"""Makes nbval strict about facts and blind to measurements."""

import os

import pytest
from nbval.plugin import IPyNbFile

NUMBER = r"\d[\d,]*(?:\.\d+)?"
VERDICTS = "faster|slower|no difference|inconclusive"
# Applied in order. Each takes the padding around it, which varies with the figure's width.
MASKS = {
    rf"measured {NUMBER}x: [a-z, ]+": "measured RATIO: VERDICT",
    rf" *{NUMBER}x \({NUMBER}-{NUMBER}\) +(?:{VERDICTS}) +": " RATIO VERDICT ",
    rf"(?<![\w.,])(?<!reported ){NUMBER}x(?!\w)": "RATIO",
    rf" *(?<![\w.,]){NUMBER} (?:ns|µs|ms|s)(?!\w)": " TIME",
    rf" *{NUMBER} MB at peak": " PEAK",
    r" +(time|time each) +speed-up \(95%\) +verdict +answer": r" \1 speed-up verdict answer",
}


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, IPyNbFile):
        os.environ.setdefault("LOADERLAB_QUICK", "1")
        collector.sanitize_patterns.update(MASKS)
        collector.skip_compare += ("text/html",)  # helpers.show.note: what depends on the machine
