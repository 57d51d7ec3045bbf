"""Python runs a file of this name as it starts. `job` puts a copy first on the job's PYTHONPATH."""

import os
import sys

# A job may also run an old Python, for some tool. This file must do no harm there.
if sys.version_info >= (3, 10) and "LOADERLAB_PROBE" in os.environ:
    from loaderlab_probe.in_process import start

    start()

# Now run the sitecustomize that this one hides, if there is one.
_path, _ours = sys.path[:], sys.modules.pop("sitecustomize")
sys.path[:] = [folder for folder in _path if folder != os.path.dirname(__file__)]
try:
    import sitecustomize  # noqa: F401
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _ours)
    sys.path.append(os.path.dirname(__file__))  # spawned workers import the probe from here
