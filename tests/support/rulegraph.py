"""Draws the manual's picture of the rules: python -m tests.support.rulegraph"""

import html
import re
import subprocess
import sys
import tempfile

from tests.support.studies import ROOT

PICTURE = ROOT / "docs/rulegraph.svg"
_STYLE = """
graph [bgcolor=white, rankdir=LR, ranksep=0.25, nodesep=0.2];
node [shape=box, style=rounded, fontname=Helvetica, fontsize=13, height=0.35, width=0];
edge [color=gray40, arrowsize=0.7];
"""


def planned_edges():
    """Return the edges of Snakemake's own graph for the default config, less those that others imply."""
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--dag"]
    with tempfile.TemporaryDirectory() as folder:
        graph = subprocess.check_output([*command, "--configfile", ROOT / "config/config.yaml"], cwd=folder)
    # A rule is one node, but for `ask`, whose two roles would close a circle.
    names = {
        number: f"ask {role[1]}" if (role := re.search(r"role: (\w+)", rest)) else rule
        for number, rule, rest in re.findall(r'(\d+)\[label = "(\w+)([^"]*)"', graph.decode())
    }
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph.decode())}
    reduced = subprocess.check_output(["tred"], input=_dot(edges), text=True)
    return set(re.findall(r'"?(\w[\w ]*)"? -> "?([\w ]+)', reduced))


def drawn_edges():
    return set(re.findall(r"<title>([\w ]+)->([\w ]+)</title>", html.unescape(PICTURE.read_text())))


def _dot(edges):
    return "digraph rules {" + _STYLE + "".join(f'"{a}" -> "{b}";\n' for a, b in sorted(edges)) + "}"


if __name__ == "__main__":
    subprocess.run(["dot", "-Tsvg", "-o", PICTURE], input=_dot(planned_edges()), text=True, check=True)
