"""A refresh must not leave a quoted figure stale without saying so."""

import pytest
import quotes
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from loaderlab.display import units

TABLE = """\
Pillow   1.35 s  baseline
OpenCV   823 ms  1.64x (1.61-1.67)  faster
guard   1.30 s   1.04x (1.03-1.04)  no difference
chunks  54.0 s   0.0250x (0.0240-0.0260)  slower
"""
CHART = {"image/png": {"alt": "Peak memory (MB); and convert: 129; batch 8: 1,710"}}


def stale(text, table=TABLE):
    outputs = [
        new_output("stream", text=table),
        new_output("display_data", {"image/png": ""}, metadata=CHART),
        new_output("display_data", {"text/html": '<pre style="x: 99">a &lt; b: 12 MB</pre>'}),
    ]
    earlier = new_code_cell(outputs=[new_output("stream", text="OpenCV 9.00x")])
    cells = [earlier, new_code_cell(outputs=outputs), new_markdown_cell(text)]
    return quotes.stale(new_notebook(cells=cells))


@pytest.mark.parametrize(
    "text",
    [
        "about 1.6 times<!--OpenCV-->",
        "0.8 s<!--OpenCV--> and 1,400 ms<!--Pillow-->",
        "40 times<!--chunks--> slower",
        "130 MB<!--and convert--> and 1,700 ms<!--batch 8-->",
        "12 MB<!--a < b-->",
        "In the stored run it was faster.",
    ],
)
def test_a_round_figure_is_accepted(text):
    assert stale(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "2.5 times<!--OpenCV-->",
        "9 times<!--OpenCV-->",  # true only of an earlier table
        "1.2 times<!--guard-->",
        "1.35 times<!--Pillow-->",  # a time, and not a ratio
        "823 µs<!--OpenCV-->",
        "8<!--batch 8-->",  # a part of the label
        "99 MB<!--a < b-->",
        "1.6 times<!--renamed-->",
        "twice<!--OpenCV-->",
        "In the stored run it took 5 ms.",
    ],
)
def test_a_stale_or_unmarked_figure_is_named(text):
    (message,) = stale(text)
    assert message.startswith("cell 2")


def test_of_two_rows_with_one_name_only_the_nearer_counts():
    tables = "frames 4.09x\nframes 0.169x"
    assert stale("4.1 times<!--frames--> slower", tables)
    assert not stale("5.9 times<!--frames--> slower", tables)


def test_the_first_cell_quotes_the_first_such_line_below_it():
    tables = [new_code_cell(outputs=[new_output("stream", text=f"new {n}.00x")]) for n in (2, 9)]
    assert not quotes.stale(new_notebook(cells=[new_markdown_cell("2 times<!--new-->"), *tables]))
    assert quotes.stale(new_notebook(cells=[new_markdown_cell("9 times<!--new-->"), *tables]))


@given(st.floats(1.0, 1e5))
def test_two_significant_figures_agree_and_half_as_much_again_does_not(ratio):
    table, rounded = f"new {units.ratio(ratio)}", float(f"{ratio:.{2 if ratio > 2 else 3}g}")
    assert not stale(f"{rounded:,} times<!--new-->", table)
    assert stale(f"{1.5 * ratio:,.2f} times<!--new-->", table)
