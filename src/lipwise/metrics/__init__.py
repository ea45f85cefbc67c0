"""Scores of answers against the truth."""
