import ast

import pytest

from tests.helpers import ROOT, python

# A package may import only from those on lower lines.
LEVELS = [
    {"tools"},
    {"lab"},
    {"commands"},
    {"web"},
    {"report", "export"},
    {"recipes"},
    {"encoders"},
    {"training", "runtime"},
    {"litert"},
    {"classifier", "auditing"},
    {"store"},
    {"layers", "neighbors", "data"},
    {"paths", "declared", "lazy", "moved"},
    {"errors"},
]
LEVEL = {name: depth for depth, names in enumerate(LEVELS) for name in names}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in (f"{prefix}{alias.name}".split(".") for alias in node.names):
                if parts[0] in ("tfboundary", "tools") and len(parts) > 1:
                    yield "tools" if parts[0] == "tools" else parts[1]


def test_imports_run_one_way():
    paths = [*(ROOT / "tfboundary").glob("*/**/*.py"), *(ROOT / "tools").glob("*.py")]
    assert len(paths) > 50
    for path in paths:
        own = next(part for part in path.relative_to(ROOT).parts if part != "tfboundary")
        for package in set(imported_packages(path)) - {own}:
            assert LEVEL[package] > LEVEL[own], f"{path} imports {package}"


@pytest.mark.parametrize(
    ("code", "blocked"),
    [
        ("import tfboundary; tfboundary.Explanation", ["numba"]),
        ("from tfboundary.neighbors import BoundaryForestClassifier", []),
        ("from tfboundary.runtime import Classifier", ["numba", "sklearn", "PIL"]),
    ],
)
def test_it_imports_without_tensorflow(code, blocked):
    result = python("-c", code, blocked=["tensorflow", "keras", *blocked])
    assert result.returncode == 0, result.stderr
