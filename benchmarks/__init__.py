"""Measurements. docs/figures.md and docs/papers.md hold their results."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("SPARKFS_DATA", ROOT.parent / "shared" / "data")).resolve()
WORK = Path(os.environ.get("SPARKFS_WORK", ROOT / "build" / "benchmarks")).resolve()


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown."""
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (header, ["---"] * len(header), *rows))
