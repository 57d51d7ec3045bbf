"""The layout: which way imports go, and what they cost."""

import ast
import graphlib
import re
import subprocess
import sys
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
            if "_course" not in parts:
                yield name, ".".join(parts[:-1]), ast.parse(path.read_bytes())


def imports():
    names = {name for name, _, _ in modules()}
    graph = {name: set() for name in names}
    for name, package, tree in modules():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & names
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                for member in (f"{source}.{alias.name}" for alias in node.names):
                    graph[name] |= {member if member in names else source} & names
    return graph


def test_imports_go_one_way():
    graph = imports()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph) > 40
    for name, imported in graph.items():
        assert name.startswith("helpers") or not any(i.startswith("helpers") for i in imported)


# A named tuple's public methods, a hook that IPython documents, and a folder of our own.
NOT_PRIVATE = {"_asdict", "_fields", "_make", "_replace", "_ipython_display_", "_course"}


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


def test_no_module_uses_a_private_part_of_another_library():
    trees = {name: tree for name, _, tree in modules()}
    own = defined_in(*trees.values())
    assert not {name: uses for name, tree in trees.items() if (uses := private_uses(tree, own))}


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


@pytest.mark.parametrize("package", PACKAGES)
def test_importing_loads_no_heavy_library(package):
    heavy = {"torch", "cv2", "matplotlib", "scipy"}
    code = f"import {package}, sys; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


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
