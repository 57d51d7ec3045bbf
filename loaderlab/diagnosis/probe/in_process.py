"""Start the probe in one Python process of a job. It imports no library before the job does."""

import atexit
import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec
from time import perf_counter
from types import ModuleType
from typing import Any

from . import patches
from .events import Process
from .keeping import Keeper
from .recorder import recorder_for
from .startup import StartupSampler

VARIABLE = "LOADERLAB_PROBE"  # in the environment: the arguments of Keeper, as JSON


class _AfterImport:
    """An import finder that calls a function once a module has been imported."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self._actions = actions

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if name not in self._actions:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                if module.__name__ in self._actions:
                    self._actions.pop(name)(module)

            spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec


def _quiet_on_interrupt(show: Callable[..., None], kind: type, *error: object) -> None:
    """Ctrl-C is how the user asks for the report, so its traceback would only be in the way."""
    if kind is not KeyboardInterrupt:
        show(kind, *error)


def start() -> None:
    settings = json.loads(os.environ[VARIABLE])
    folder = settings["recording"]
    if not os.path.exists(folder):  # a process that has outlived the watch
        return
    keeper = Keeper(**settings)
    sys.addaudithook(keeper.audit)
    # The job may have to be killed, and this helper of multiprocessing then tidies up after it.
    if "multiprocessing.resource_tracker" in sys.orig_argv[-1]:
        warnings.filterwarnings("ignore", "resource_tracker")
        return
    recorder_for(folder).add(Process(perf_counter(), sys.executable))
    atexit.register(lambda: recorder_for(folder).write())
    patches.wrap(sys, "excepthook", _quiet_on_interrupt)
    startup = StartupSampler(recorder_for(folder))
    atexit.register(startup.stop)

    def keeping(keyword: str) -> Callable[..., Any]:
        """For a function that writes from compiled code, to the file that it is given second."""

        def hook(original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
            keeper.before_overwrite(arguments[1] if arguments[1:] else options.get(keyword))
            return original(*arguments, **options)

        return hook

    def hook_torch(torch: Any) -> None:
        patches.wrap(torch, "save", keeping("f"))
        patches.wrap(torch.serialization, "save", keeping("f"))
        patches.wrap(torch.jit.RecursiveScriptModule, "save", keeping("f"))
        try:
            from .whole_job import WholeJob

            WholeJob(folder, startup).install()
        except Exception as error:
            print(f"loaderlab cannot watch torch {torch.__version__}: {error!r}", file=sys.stderr)

    def hook_safetensors(safetensors: Any) -> None:
        patches.wrap(safetensors, "serialize_file", keeping("filename"))

    def hook_compiler(compiler: Any) -> None:
        with suppress(Exception):  # or a compiled loop would compile the probe too
            compiler.trace_rules.add(__package__)

    hooks = {"torch": hook_torch, "safetensors": hook_safetensors, "torch._dynamo": hook_compiler}
    sys.meta_path.insert(0, _AfterImport(hooks))
