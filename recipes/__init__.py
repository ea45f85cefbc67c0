"""Builds the bundled models from public data. Not part of the installed package."""
