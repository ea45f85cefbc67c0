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
    from lipwise.jobs.crop import crop
    from lipwise.jobs.exploring.discover import discover
    from lipwise.jobs.exploring.embed import embed
    from lipwise.jobs.exploring.index import index
    from lipwise.jobs.exploring.keyword_scores import score_keywords
    from lipwise.jobs.exploring.same_different import same_different
    from lipwise.jobs.exploring.search import search
    from lipwise.jobs.exploring.spot import match, spot
    from lipwise.jobs.features import features
    from lipwise.jobs.language import language_model, pronounce
    from lipwise.jobs.outputs.export import export, render
    from lipwise.jobs.reading.model import Model, load
    from lipwise.jobs.teach import forget, teach
    from lipwise.jobs.training.adopt import import_checkpoint
    from lipwise.jobs.training.compare import compare
    from lipwise.jobs.training.train import train
    from lipwise.presets import models
    from lipwise.results import Reading, Word
    from lipwise.web.server import serve
else:
    _HOMES = {
        "Index": "explore.index",
        "Model": "jobs.reading.model",
        "Reading": "results",
        "Word": "results",
        "compare": "jobs.training.compare",
        "import_checkpoint": "jobs.training.adopt",
        "crop": "jobs.crop",
        "discover": "jobs.exploring.discover",
        "embed": "jobs.exploring.embed",
        "same_different": "jobs.exploring.same_different",
        "index": "jobs.exploring.index",
        "search": "jobs.exploring.search",
        "export": "jobs.outputs.export",
        "render": "jobs.outputs.export",
        "features": "jobs.features",
        "forget": "jobs.teach",
        "spot": "jobs.exploring.spot",
        "match": "jobs.exploring.spot",
        "score_keywords": "jobs.exploring.keyword_scores",
        "teach": "jobs.teach",
        "language_model": "jobs.language",
        "pronounce": "jobs.language",
        "load": "jobs.reading.model",
        "models": "presets",
        "serve": "web.server",
        "train": "jobs.training.train",
    }

    def __getattr__(name: str) -> object:
        """Load each verb's libraries only when it is used, which keeps start-up quick."""
        if name not in _HOMES:
            raise AttributeError(f"module 'lipwise' has no attribute {name!r}")
        return getattr(import_module(f"lipwise.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
