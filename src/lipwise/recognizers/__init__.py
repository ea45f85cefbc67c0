"""Frames to words."""
