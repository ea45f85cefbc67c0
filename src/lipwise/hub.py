"""Pretrained models by name. They are downloaded once, and what they are given stays here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lipwise.errors import ModelError, UsageError

NO_CODE = {"trust_remote_code": False}


@contextmanager
def loading(name: str, wanted: str) -> Iterator[Any]:
    """Give transformers, kept quiet. Its failures become one line that says what is `wanted`."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # Or transformers asks the hub to convert a model that has no safetensors.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        import torch  # noqa: F401
        import transformers
    except ImportError as error:
        raise UsageError(
            f"{name}: needs transformers and PyTorch; in the lipwise folder, run: "
            'pip install ".[pretrained]"'
        ) from error
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:  # the hub, the tokenizers and safetensors share no base class
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise ModelError(
            f"{name}: cannot be loaded ({cause}); name {wanted}, or a folder that holds one"
        ) from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def weights(kind: Any, name: str, unused: str | None = None, **options: Any) -> Any:
    """The model, from safetensors alone, since the other format is a pickle.

    The part named `unused` may be missing.
    """
    model, report = kind.from_pretrained(
        name, use_safetensors=True, dtype="float32", output_loading_info=True, **NO_CODE, **options
    )
    if any(key.split(".")[0] != unused for key in report["missing_keys"]):
        raise ValueError("its weights are incomplete")
    return model.requires_grad_(False)
