"""A pretrained causal language model, to rescore sentences. The text stays on this machine."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np

from lipwise.errors import ModelError, UsageError

_TOKENS = 512  # in a window and in a batch; each takes a float for every token in the vocabulary
_CAUSAL = ("ForCausalLM", "LMHeadModel")


class Rescorer:
    """`name` is a Hugging Face model, which is downloaded once, or a folder that holds one."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.name = os.fspath(name)
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        # Or transformers asks the hub to convert a model that has no safetensors.
        os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
        try:
            import torch
            import transformers
        except ImportError as error:
            raise UsageError(
                f"{self.name}: needs transformers and PyTorch; pip install 'lipwise[pretrained]'"
            ) from error
        local = {"trust_remote_code": False}
        with _loading(self.name, transformers.logging):
            config = transformers.AutoConfig.from_pretrained(self.name, **local)
            if not all(kind.endswith(_CAUSAL) for kind in config.architectures or ()):
                raise ValueError(f"it is a {config.architectures[0]}")
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(self.name, **local)
            self._model, report = transformers.AutoModelForCausalLM.from_pretrained(
                self.name,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **local,
            )
            self._start, self._end = self._tokenizer.bos_token_id, self._tokenizer.eos_token_id
            if report["missing_keys"] or self._end is None or not self._tokenizer.tokenize("a"):
                raise ValueError("its weights or its tokenizer are incomplete")
        self._start = self._end if self._start is None else self._start
        self._window = min(getattr(config, "max_position_embeddings", None) or _TOKENS, _TOKENS)
        self._lock = Lock()

    def costs(self, sentences: Sequence[str]) -> np.ndarray:
        """The negative natural log of each sentence's probability, its end included."""
        costs = np.zeros(len(sentences))
        with self._lock:
            windows = [(n, *w) for n, text in enumerate(sentences) for w in self._windows(text)]
            windows.sort(key=lambda window: len(window[1]))
            while windows:
                count = max(1, _TOKENS // len(windows[-1][1]))
                batch, windows = windows[-count:], windows[:-count]
                found = self._token_costs([ids for _, ids, _ in batch])
                for (n, ids, done), each in zip(batch, found, strict=True):
                    costs[n] += each[done - 1 : len(ids) - 1].sum(dtype=float)
        return costs

    def _windows(self, text: str) -> Iterator[tuple[list[int], int]]:
        """Overlapping runs of tokens, each with how many of its first are only context."""
        # Transcripts are often in capitals, which the model would take for shouting.
        text = (text.lower() if text.isupper() else text).encode(errors="replace").decode()
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        ids = [self._start, *self._tokenizer(text, **options)["input_ids"], self._end]
        done = 1
        while done < len(ids):
            low = max(0, done - self._window // 2)
            yield ids[low : low + self._window], done - low
            done = low + self._window

    def _token_costs(self, runs: list[list[int]]) -> np.ndarray:
        import torch

        # No token sees those after it, so padding at the end needs no mask.
        longest = max(map(len, runs))
        ids = torch.tensor([run + [self._end] * (longest - len(run)) for run in runs])
        with torch.inference_mode():
            inputs = ids[:, :-1]
            logits = self._model(
                inputs, attention_mask=torch.ones_like(inputs), use_cache=False
            ).logits
            return (logits.logsumexp(2) - logits.gather(2, ids[:, 1:, None])[..., 0]).numpy()


@contextmanager
def _loading(name: str, logging: Any) -> Iterator[None]:
    """Keep transformers quiet, and turn its failures into one line."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the hub, the tokenizers and safetensors share no base class
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise ModelError(
            f"{name}: cannot be loaded ({cause}); name a causal language model with safetensors "
            "weights, such as distilbert/distilgpt2, or a folder that holds one"
        ) from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
