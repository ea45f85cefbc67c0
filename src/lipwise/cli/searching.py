"""The commands that search by example."""

import typer

app = typer.Typer()
