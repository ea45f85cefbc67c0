"""What may be said and how: lexicons, n-grams and grammars."""

from lipwise.language.sources import read_language

__all__ = ["read_language"]
