"""Samples to frames of acoustic features."""
