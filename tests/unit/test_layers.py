"""Imports run down the layers, and never in a circle."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import defaultdict

from referee_lab.pipeline.code_hash import imported_modules
from tests.support.studies import ROOT

LAYERS = [
    {"cli", "__main__", "__init__"},
    {"pipeline"},
    {"labelling", "provenance", "report"},
    {"routing", "family", "audit"},
    {"footage", "models", "questions"},
]
SOURCE = ROOT / "src/referee_lab"


def name_of(file):
    return ".".join(file.relative_to(SOURCE).with_suffix("").parts)


MODULES = {name_of(file): file for file in SOURCE.rglob("*.py")}


def imports(file):
    """Those made inside functions too, but not those that only a type checker sees."""
    tree = ast.parse(file.read_text())
    for_types = [n for n in ast.walk(tree) if isinstance(n, ast.If) and "TYPE_CHECKING" in ast.dump(n.test)]
    for node in set(ast.walk(tree)) - {inner for n in for_types for inner in ast.walk(n)}:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("referee_lab"):
            for alias in node.names:
                module = f"{node.module}.{alias.name}".removeprefix("referee_lab.")
                yield module if module in MODULES else node.module.removeprefix("referee_lab.")


def depth(module):
    package = module.partition(".")[0]
    return next((place for place, layer in enumerate(LAYERS) if package in layer), len(LAYERS))


def test_no_import_runs_up_the_layers_or_in_a_circle():
    graph = {name: set(imports(file)) for name, file in MODULES.items()}
    pairs = [(name, used) for name, imported in graph.items() for used in imported]
    assert [pair for pair in pairs if depth(pair[0]) > depth(pair[1])] == []
    assert not [p for p in pairs if p[0].startswith("audit.") and p[1].startswith(("routing", "family"))]
    graphlib.TopologicalSorter(graph).prepare()


def test_planning_imports_no_heavy_library():
    rules = "".join(file.read_text() for file in (ROOT / "workflow/rules").glob("*.smk"))
    modules = re.findall(r"^from (referee_lab\S*) import", rules, re.MULTILINE)
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "PIL", "av", "aiohttp", "torch", "snakemake"} & set(loaded)


def test_no_two_folders_import_each_other():
    graph = defaultdict(set)
    for name, file in MODULES.items():
        for used in imports(file):
            ours, theirs = name.split("."), used.split(".")
            differing = (depth for depth, (a, b) in enumerate(zip(ours, theirs, strict=False), 1) if a != b)
            if depth := next(differing, None):
                graph[".".join(ours[:depth])].add(".".join(theirs[:depth]))
    graphlib.TopologicalSorter(graph).prepare()


def test_a_rules_code_hash_finds_every_import():
    for name, file in MODULES.items():
        found = {module.removeprefix("referee_lab.") for module in imported_modules(file)}
        assert set(imports(file)) - {"referee_lab"} <= found, name
