"""Recordings with no transcript: search by example, and the discovery of words."""
