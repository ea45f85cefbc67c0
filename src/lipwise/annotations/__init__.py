"""Timed text in other programs' formats."""
