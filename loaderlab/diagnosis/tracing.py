"""Watch one sample being loaded, and note the events that the known faults leave behind."""

import sys
import time
import tracemalloc
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from .copies import is_fresh, keeps_its_type
from .fingerprints import count_values, fingerprint
from .hotspots import place

LARGE = 16_000  # values; events on anything smaller are not worth a reader's time
COSTLY = 2e-4  # seconds
CONSTRUCTORS = {"numpy": ("array", "asarray"), "torch": ("tensor", "as_tensor")}
DECODERS = {
    "cv2": ("imread", "imdecode"),
    "simplejpeg": ("decode_jpeg",),
    "imagecodecs": ("png_decode",),
}
PYTHON_DECODERS = {
    "torchvision": ("decode_image", "decode_jpeg", "decode_png"),
    "tifffile": ("asarray",),
    "numpy": ("read_array",),
}
# What these do inside is not for the reader to mend.
LIBRARIES = {"numpy", "scipy", "PIL", "torchvision", "albumentations", "albucore", "loaderlab"}
OPENCV_REDUCED = 16 | 32 | 64


class Event(NamedTuple):
    kind: str  # "copy", "lists", "decode" or "result"
    where: str
    seconds: float
    values: int
    fingerprint: Hashable = None  # of a result


def _place(frame: FrameType) -> str:
    return place(frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class Tracer:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self._overhead = 0.0
        self._calls: list[tuple[float, bool]] = []
        self._method = (0.0, 0)

    def now(self) -> float:
        """A clock that stands still while the tracer works."""
        return time.perf_counter() - self._overhead

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            for names, note in ((CONSTRUCTORS, self._constructed), (DECODERS, self._decoded)):
                for module in filter(None, map(sys.modules.get, names)):
                    for name in names[module.__name__]:
                        spy = self._spy(getattr(module, name), note)
                        stack.enter_context(mock.patch.object(module, name, spy))
            if not tracemalloc.is_tracing():
                tracemalloc.start()
                stack.callback(tracemalloc.stop)
            previous = sys.getprofile()
            sys.setprofile(self._hook)
            try:
                yield
            finally:
                sys.setprofile(previous)

    def _spy(self, function: Callable[..., Any], note: Callable[..., None]) -> Callable[..., Any]:
        """The profiler's hook cannot see the arguments of a compiled function. A wrapper can."""

        def spy(*arguments: Any, **options: Any) -> Any:
            start = self.now()
            result = function(*arguments, **options)
            seconds, caller = self.now() - start, sys._getframe(1)
            excused = note == self._constructed and _package(caller) in LIBRARIES
            if arguments and not excused:
                note(_place(caller), seconds, arguments, options, result)
            return result

        return spy

    def _constructed(self, where: str, seconds: float, given: Any, _: Any, result: Any) -> None:
        source, values = given[0], count_values(result)
        if values >= LARGE / 16 and isinstance(source, list | tuple):
            into_numpy = isinstance(result, np.ndarray)
            if not (into_numpy and isinstance(source[0], np.ndarray)):  # that is a plain stack
                self.events.append(Event("lists", where, seconds, values))
        elif values >= LARGE and isinstance(source, np.ndarray) and source.flags.c_contiguous:
            made = result if isinstance(result, np.ndarray) else result.detach().cpu()
            same_type = str(made.dtype).removeprefix("torch.") == str(source.dtype)
            if same_type and not np.may_share_memory(source, made) and is_fresh(source):
                self.events.append(Event("copy", where, seconds, values))

    def _decoded(self, where: str, seconds: float, given: Any, options: Any, result: Any) -> None:
        flags = given[1] if len(given) > 1 else options.get("flags", 0)
        reduced = isinstance(flags, int) and flags > 0 and flags & OPENCV_REDUCED
        if not reduced and not options.get("min_height") and not options.get("min_width"):
            self.events.append(Event("decode", where, seconds, count_values(result)))

    def _hook(self, frame: FrameType, event: str, argument: Any) -> None:
        entered = time.perf_counter()
        now = entered - self._overhead
        if event == "call":
            image = frame.f_locals.get("self") if frame.f_code.co_name == "load" else None
            self._calls.append((now, bool(getattr(image, "tile", None))))
        elif event == "return" and self._calls:
            start, pillow_decodes = self._calls.pop()
            if now - start > COSTLY and frame.f_globals.get("__package__") != __package__:
                self._returned(frame, now - start, argument, pillow_decodes)
        elif _package(frame) not in LIBRARIES:
            array = getattr(argument, "__self__", None)
            if isinstance(array, np.ndarray):
                self._array_method(frame, event, argument.__name__, array, now)
        self._overhead += time.perf_counter() - entered

    def _returned(self, frame: FrameType, seconds: float, result: Any, pillow: bool) -> None:
        code, package = frame.f_code, _package(frame)
        if pillow and package == "PIL":
            image = frame.f_locals["self"]
            if not (image.format in ("JPEG", "MPO") and image.decoderconfig[:1] > (1,)):  # draft
                self.events.append(Event("decode", "Pillow", seconds, count_values(image)))
        elif code.co_name in PYTHON_DECODERS.get(package, ()):
            self.events.append(Event("decode", code.co_name, seconds, count_values(result)))
        if code.co_name == "__init__":  # returns nothing: judge it by what it was built from
            result = [frame.f_locals.get(name) for name in code.co_varnames[1 : code.co_argcount]]
        if (values := count_values(result)) > 16:
            event = Event("result", code.co_qualname, seconds, values, fingerprint(result))
            self.events.append(event)

    def _array_method(
        self, frame: FrameType, event: str, name: str, array: np.ndarray, now: float
    ) -> None:
        if event == "c_call":
            self._method = now, tracemalloc.get_traced_memory()[0]
            return
        start, before = self._method
        if name == "tolist" and array.size >= LARGE / 16:
            self.events.append(Event("lists", _place(frame), now - start, array.size))
        # The hook sees no result, but an astype to the same type allocates just the same bytes.
        copied = abs(tracemalloc.get_traced_memory()[0] - before - array.nbytes) < 2000
        if copied and array.size >= LARGE and array.flags.c_contiguous:
            same_type = name == "astype" and keeps_its_type(array, frame)
            if same_type or (name == "copy" and is_fresh(array)):
                self.events.append(Event("copy", _place(frame), now - start, array.size))
