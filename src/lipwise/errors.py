"""One family of exceptions. Each message is one line: where, the cause, and the way out."""


class LipwiseError(Exception):
    """Something that the user can put right."""


class UsageError(LipwiseError):
    """An option or argument has a value that cannot work."""


class MediaError(LipwiseError):
    """One recording, or one span of it, cannot be read. The rest of a batch goes on."""


class AbsentStreamError(MediaError):
    """A recording has no sound, no picture or no face, though it is otherwise whole."""


class DataError(LipwiseError):
    """The DATA as a whole does not suit the job."""


class ModelError(LipwiseError):
    """A model file or checkpoint cannot be used."""


class DamageError(ModelError, ValueError):
    """Damage that may show only in use, long after the model was opened."""


class MissingError(LipwiseError):
    """A phrase book, or something in one, is not there."""


class StorageError(LipwiseError):
    """A file cannot be written."""
