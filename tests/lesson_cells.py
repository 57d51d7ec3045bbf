"""Pick cells out of a lesson, and run code after its setup cells."""

from nbformat.v4 import new_code_cell, new_notebook

from loaderlab.course import kernel


def tagged(notebook, *tags):
    return [cell for cell in notebook.cells if set(tags) & set(cell.metadata.get("tags", ()))]


def run_after_setup(notebook, sources, folder):
    """Run in quick mode. Returns the failure, if any, and the executed cell of each source."""
    setup = [cell.source for cell in tagged(notebook, "setup")]
    trial = new_notebook(cells=[new_code_cell(source) for source in setup + sources])
    return kernel.execute(trial, folder, {"LOADERLAB_QUICK": "1"}), trial.cells[len(setup) :]
