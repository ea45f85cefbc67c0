"""Loops over bare arrays. They know nothing of files, streams or words."""
