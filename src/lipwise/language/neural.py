"""A pretrained causal language model, to rescore sentences. The text stays on this machine."""

import os
from collections.abc import Iterator, Sequence
from threading import Lock

import numpy as np

from lipwise import hub

_TOKENS = 512  # in a window and in a batch; each takes a float for every token in the vocabulary
_CAUSAL = ("ForCausalLM", "LMHeadModel")
_WANTED = "a causal language model with safetensors weights, such as distilbert/distilgpt2"


class Rescorer:
    """`name` is a Hugging Face model, which is downloaded once, or a folder that holds one."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.name = os.fspath(name)
        with hub.loading(self.name, _WANTED) as transformers:
            config = transformers.AutoConfig.from_pretrained(self.name, **hub.NO_CODE)
            if not all(kind.endswith(_CAUSAL) for kind in config.architectures or ()):
                raise ValueError(f"it is a {config.architectures[0]}")
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(self.name, **hub.NO_CODE)
            self._model = hub.weights(transformers.AutoModelForCausalLM, self.name)
            self._start, self._end = self._tokenizer.bos_token_id, self._tokenizer.eos_token_id
            if self._end is None or not self._tokenizer.tokenize("a"):
                raise ValueError("its tokenizer is incomplete")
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
