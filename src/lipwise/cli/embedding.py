"""The commands that learn and score acoustic word embeddings."""

import typer

app = typer.Typer()
