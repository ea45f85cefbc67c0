"""What a machine may lack. A test skips without it, except in CI."""

import os
import shutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(f"needs {names[0]}")


def chromium():
    return program("chromium", "chromium-browser", "google-chrome")


def peer(name):
    """A module of the `dev` extra, which may take a compiler to install."""
    if not find_spec(name.partition(".")[0]):
        missing(f"needs {name}, from the dev extra")
    return import_module(name)


def language_model():
    """The name of a small one, once its files are at hand."""
    name = "distilbert/distilgpt2"
    if fault := _fetch(name):
        missing(f"needs {name} from the hub: {fault}")
    return name


@cache
def _fetch(name):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "model.safetensors")
    except Exception as error:  # the hub's errors and its client's share no base class
        return type(error).__name__
    return None
