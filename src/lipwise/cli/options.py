"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Stream(StrEnum):
    LIPS = "lips"
    VOICE = "voice"
    BOTH = "both"


class Tiers(StrEnum):
    TEXTGRID = "textgrid"
    EAF = "eaf"


class LipsOnly(StrEnum):
    LIPS = "lips"


_DATA_HELP = "A recording, a folder of clips or of numbered pictures, a manifest or a Kaldi folder."
_LABELLED_HELP = "A folder with a subfolder for each word, a manifest, or annotated recordings."
# Unreadable paths are left to the library, so that one does not stop a batch.
Clips = Annotated[list[Path], Argument(metavar="DATA...", help=_DATA_HELP, readable=False)]
Labelled = Annotated[Path, Argument(metavar="DATA", help=_LABELLED_HELP, readable=False)]
ModelPath = Annotated[Path, Option("--model", metavar="MODEL", help="A .lipwise file, or grid.")]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A .lipwise file.")]
OutModel = Annotated[Path, Option(metavar="MODEL", help="The .lipwise file to write.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
Use = Annotated[Stream | None, Option(help="By default, lips if DATA is video, else voice.")]
UseOfModel = Annotated[Stream | None, Option(help="By default, the model's own stream.")]
UseVoice = Annotated[Stream | None, Option(help="By default, the voice where there is one.")]
FeaturesName = Annotated[
    str | None,
    Option(
        "--features",
        metavar="encoder|mfcc|NAME|FILE",
        help="NAME is a pretrained speech model, and FILE is from lipwise embed.",
    ),
]
Tiered = Annotated[
    list[Tiers] | None,
    Option("--format", case_sensitive=False, help="Of the tiers; by default, both."),
]
Truth = Annotated[
    Path | None, Option(metavar="DATA", help="Word times to score against, after the work.")
]
UseLips = Annotated[LipsOnly, Option(help="The stream to use.")]
Face = Annotated[int, Option(metavar="N", help="1 follows the largest face, 2 the next largest.")]
Cropped = Annotated[bool, Option("--cropped", help="The video already shows only a mouth.")]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask scheduler whose workers read the recordings."),
]
Closed = Annotated[bool, Option("--closed", help='Always pick a known word, never "unknown".')]
Lexicon = Annotated[Path | None, Option(metavar="FILE", help="Pronunciations, for sentences.")]
Lm = Annotated[
    Path | None, Option(metavar="FILE", help="An ARPA n-gram, or text from which to make one.")
]
Grammar = Annotated[Path | None, Option(metavar="FILE", help="What may be said, in JSGF.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting of the network or its recipe."),
]
RecipeName = Annotated[
    str | None, Option(metavar="NAME", help="lean, chapter3, chapter4 or chapter5.")
]
Val = Annotated[
    Path | None, Option(metavar="DATA", help="Validation data; by default, a tenth of DATA.")
]
Minutes = Annotated[float | None, Option(metavar="N", help="The most that a whole run may take.")]
Epochs = Annotated[
    int | None, Option(metavar="N", help="Passes over the data; by default, the recipe's.")
]
Rescore = Annotated[
    str | None, Option(metavar="NAME", help="A neural language model that picks among the best.")
]
Threshold = Annotated[
    float | None, Option(metavar="P", help="For keywords; by default, the model's own.")
]
