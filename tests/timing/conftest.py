import pytest

from loaderlab import compare


@pytest.fixture(autouse=True)
def no_collection(monkeypatch):
    """It takes a tenth of a second once torch is loaded, and no test here relies on a real time."""
    monkeypatch.setattr("gc.collect", lambda: None)


@pytest.fixture
def answer():
    """Compare two functions briefly, and return what the table says of the second one's answer."""

    def run(old, new, **options):
        return compare({"old": old, "new": new}, budget=1e-6, **options).answer("new").text

    return run


@pytest.fixture
def judged(answer):
    """The same, for two values."""
    return lambda old, new, **options: answer(lambda: old, lambda: new, **options)
