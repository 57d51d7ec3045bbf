"""The layout: which way imports go, and what they cost."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest
from PIL import Image
from torch.utils.data import DataLoader

import helpers
import loaderlab

PACKAGES = {module.__name__: Path(module.__file__).parent for module in (helpers, loaderlab)}


def modules():
    for folder in PACKAGES.values():
        for path in folder.rglob("*.py"):
            parts = path.relative_to(folder.parent).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            if "material" not in parts:
                yield name, ".".join(parts[:-1]), ast.parse(path.read_bytes())


def imported_by(tree, package):
    """Every dotted name that is imported, even by a string of code for another process to run."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            statement = r"(?m)(?:^|;) *(?:from ([\w.]+) )?import ([\w.]+(?:, [\w.]+)*)"
            for source, names in re.findall(statement, node.value):
                yield from (f"{source}.{name}".lstrip(".") for name in names.split(", "))


def graph_of(sources):
    """Each module, with the modules that it imports."""
    graph = {name: set() for name, _, _ in sources}
    for name, package, tree in sources:
        for target in imported_by(tree, package):
            graph[name] |= {target if target in graph else target.rpartition(".")[0]} & graph.keys()
        graph[name].discard(name)
    return graph


def by_folder(graph):
    """The same graph, between `helpers` and the folders of `loaderlab`."""

    def folder(name):
        return "helpers" if name.startswith("helpers") else ".".join(name.split(".")[:2])

    folders = defaultdict(set)
    for name, imported in graph.items():
        folders[folder(name)] |= set(map(folder, imported)) - {folder(name)}
    return folders


def test_imports_go_one_way():
    graph = graph_of(list(modules()))
    assert len(graph) > 40
    graphlib.TopologicalSorter(graph).prepare()
    graphlib.TopologicalSorter(by_folder(graph)).prepare()


def test_only_the_command_line_and_helpers_import_the_course():
    graph = graph_of(list(modules()))
    users = {name for name in graph if any(i.startswith("loaderlab.course") for i in graph[name])}
    others = {name for name in users if not name.startswith(("helpers", "loaderlab.course"))}
    assert others == {"loaderlab.commands.cli"}


@pytest.mark.parametrize(
    "code",
    [
        {"helpers.a": "import loaderlab.x.a", "loaderlab.x.a": "f'from helpers import a; {b}'"},
        {"helpers": "import loaderlab.x.a", "loaderlab.x.a": "run('import sys, helpers')"},
        {
            "loaderlab.x.a": "from ..y import a",
            "loaderlab.x.b": "",
            "loaderlab.y.a": "from ..x.b import thing",
        },
    ],
)
def test_a_cycle_is_noticed_through_a_string_and_between_folders(code):
    sources = [(name, name.rpartition(".")[0], ast.parse(text)) for name, text in code.items()]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(by_folder(graph_of(sources))).prepare()


# A named tuple's public methods, and a hook that IPython documents.
NOT_PRIVATE = {"_asdict", "_fields", "_make", "_replace", "_ipython_display_"}
NOT_PRIVATE.add("_get_default_store")  # used only in past releases of torch, which cannot change


def defined_in(*trees):
    """Our own private names. A DataLoader's or an image's are never ours, even if we set them."""
    names = set()
    for tree in trees:
        names |= set(re.findall(r"(?:def |vars\(self\)\[')(_\w+)", ast.unparse(tree)))
        names |= set(re.findall(r"(?m)^    (_\w+): ", ast.unparse(tree)))  # a dataclass's fields
        attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
        names |= {
            a.attr
            for a in attributes
            if isinstance(a.ctx, ast.Store) and ast.unparse(a.value) == "self"
        }
    with Image.open(helpers.sample.web()[0]) as image:
        return names - {*dir(DataLoader([0])), *dir(image)}


def private_uses(tree, own):
    """Private names of other code, however they are reached, and copies of its functions."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "sys":
            names.append(node.attr)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"[\w.]+", str(node.value)):
            names += str(node.value).split(".")
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names += re.findall(r"\w+", ast.unparse(node))
    private = {name for name in names if re.match("_[a-zA-Z][a-z]|_C$", name)} - own - NOT_PRIVATE
    return private | set(re.findall(r"FunctionType\(", ast.unparse(tree)))


# These hook into PyTorch's iterators, and are tested on four releases of it.
HOOKS = {f"loaderlab.diagnosis.{name}" for name in ("probe.loaders", "probe.fetching", "loop")}
HOOKS |= {"loaderlab.diagnosis.probe.in_process", "loaderlab.diagnosis.probe.startup"}


def test_no_module_uses_a_private_part_of_another_library():
    trees = {name: tree for name, _, tree in modules()}
    own = defined_in(*trees.values())
    assert {name for name, tree in trees.items() if private_uses(tree, own)} == HOOKS


@pytest.mark.parametrize(
    "code",
    [
        "loader._iterator",
        "getattr(loader, '_iterator')",
        "vars(image)['_size']",
        "class Mine(DataLoader):\n    def stop(self):\n        self._iterator = None",
        "from torch.utils.data._utils import fetch",
        "mock.patch('PIL.Image._decompression_bomb_check')",
        "types.FunctionType(Image.open.__code__, {})",
    ],
)
def test_each_way_to_reach_a_private_part_is_noticed(code):
    assert private_uses(ast.parse(code), defined_in(ast.parse(code)))


@pytest.mark.parametrize(
    ("code", "also"),
    [
        ("import loaderlab", {"PIL", "numpy", "imagecodecs", "simplejpeg", "tifffile"}),
        ("from loaderlab import compare, peak_memory", {"imagecodecs", "simplejpeg", "tifffile"}),
        ("import helpers", set()),
    ],
)
def test_importing_loads_no_heavy_library(code, also):
    heavy = {"torch", "cv2", "matplotlib", "scipy", *also}
    code += f"; import sys; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


def test_the_probe_imports_only_itself_python_torch_and_numpy():
    probe = [module for module in modules() if module[0].startswith("loaderlab.diagnosis.probe.")]
    imported = {name for _, package, tree in probe for name in imported_by(tree, package)}
    others = {name.split(".")[0] for name in imported if ".diagnosis.probe" not in name}
    assert others - sys.stdlib_module_names == {"numpy", "torch"}


def test_the_library_works_beside_another_helpers_module(tmp_path, web):
    (tmp_path / "helpers.py").write_bytes(b"raise SystemExit('the wrong helpers')")
    code = """
import sys
from loaderlab import compare, diagnose, image_loader, peak_memory
loader = image_loader(sys.argv[1:], workers=1, start_method="spawn")
assert len(list(loader)) == 1 and not diagnose(image_loader(sys.argv[1:]), budget=0.1).findings
print(compare({"a": int, "b": int}, budget=0.01), peak_memory({"a": int}))
"""
    output = subprocess.check_output([sys.executable, "-c", code, *web[:2]], cwd=tmp_path)
    assert b"identical" in output and b"MB at peak" in output
