"""A drawn talker, so that the whole pipeline can run where there are no recordings."""

from lipwise.demo.talker import Take, film

__all__ = ["Take", "film"]
