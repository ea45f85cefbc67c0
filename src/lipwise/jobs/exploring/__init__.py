"""Recordings that have no transcript: search, discovery, embeddings and keywords."""
