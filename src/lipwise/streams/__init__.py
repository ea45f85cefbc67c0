"""Recordings to signals, and signals to frames of features."""
