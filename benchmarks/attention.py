"""The thesis's table 6.2, its six attentions, on the GRID words with a small trunk."""

from families import on_grid


def measure(bench):
    small = {"stem": "folded", "trunk": "lean", "features": 128, "width": 128, "recipe": "lean"}
    yield from on_grid(bench, "table-6.2", settings=small, epochs=8, seeds=3)
