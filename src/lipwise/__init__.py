"""lipwise reads words from lips, voice or both on an ordinary CPU.

model = lipwise.teach("my-words/")  # or lipwise.load("words.lipwise")
model.read("clip.mp4").text
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lipwise.errors import LipwiseError

__version__ = "0.1.0"
__all__ = [
    "Index",
    "LipwiseError",
    "Model",
    "Reading",
    "Word",
    "compare",
    "crop",
    "discover",
    "embed",
    "export",
    "features",
    "forget",
    "import_checkpoint",
    "index",
    "language_model",
    "load",
    "match",
    "models",
    "pronounce",
    "render",
    "same_different",
    "score_keywords",
    "search",
    "serve",
    "spot",
    "teach",
    "train",
]

if TYPE_CHECKING:
    from lipwise.explore.index import Index
    from lipwise.jobs.adopt import import_checkpoint
    from lipwise.jobs.compare import compare
    from lipwise.jobs.crop import crop
    from lipwise.jobs.discover import discover
    from lipwise.jobs.embed import embed
    from lipwise.jobs.export import export, render
    from lipwise.jobs.features import features
    from lipwise.jobs.index import index
    from lipwise.jobs.keyword_scores import score_keywords
    from lipwise.jobs.language import language_model, pronounce
    from lipwise.jobs.model import Model, load
    from lipwise.jobs.same_different import same_different
    from lipwise.jobs.search import search
    from lipwise.jobs.spot import match, spot
    from lipwise.jobs.teach import forget, teach
    from lipwise.jobs.train import train
    from lipwise.presets import models
    from lipwise.results import Reading, Word
    from lipwise.web.server import serve
else:
    _HOMES = {
        "Index": "explore.index",
        "Model": "jobs.model",
        "Reading": "results",
        "Word": "results",
        "compare": "jobs.compare",
        "import_checkpoint": "jobs.adopt",
        "crop": "jobs.crop",
        "discover": "jobs.discover",
        "embed": "jobs.embed",
        "same_different": "jobs.same_different",
        "index": "jobs.index",
        "search": "jobs.search",
        "export": "jobs.export",
        "render": "jobs.export",
        "features": "jobs.features",
        "forget": "jobs.teach",
        "spot": "jobs.spot",
        "match": "jobs.spot",
        "score_keywords": "jobs.keyword_scores",
        "teach": "jobs.teach",
        "language_model": "jobs.language",
        "pronounce": "jobs.language",
        "load": "jobs.model",
        "models": "presets",
        "serve": "web.server",
        "train": "jobs.train",
    }

    def __getattr__(name: str) -> object:
        """Load each verb's libraries only when it is used, which keeps start-up quick."""
        if name not in _HOMES:
            raise AttributeError(f"module 'lipwise' has no attribute {name!r}")
        return getattr(import_module(f"lipwise.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
