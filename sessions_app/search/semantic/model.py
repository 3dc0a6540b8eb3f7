"""The ONNX model that turns a text into a vector."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from sessions_app.core import paths
from sessions_app.core.errors import UserError

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # the first that exists
_MAX_TOKENS = 128


class Model:
    def __init__(self, folder: Path) -> None:
        weights = next((folder / each for each in _WEIGHTS if (folder / each).is_file()), None)
        if not (weights and (folder / _TOKENIZER).is_file()):
            raise UserError(f"{folder} needs a {_TOKENIZER} and one of {', '.join(_WEIGHTS)}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are for pages and agents
        try:
            tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
            tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MAX_TOKENS), None
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a base class of its own
            raise UserError(f"The model in {folder} cannot be loaded: {error}") from None

    def embed(self, text: str) -> NDArray[np.float32]:
        """The mean of its tokens' vectors, at length 1."""
        ids = np.array(
            [self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64
        )
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {each.name: known[each.name] for each in self._session.get_inputs()}
        mean: NDArray[np.float32] = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.float32(np.linalg.norm(mean))


@lru_cache(maxsize=1)
def load(name: str) -> Model:
    """`name` is a folder, or a model on Hugging Face, which is downloaded once."""
    if name.startswith(("/", "~")):
        return Model(Path(name).expanduser())
    folder = paths.models() / name.replace("/", "--")
    if not (folder / _TOKENIZER).is_file():
        _download(name, folder)
    return Model(folder)


def _download(name: str, folder: Path) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        for weights in _WEIGHTS:
            try:
                hf_hub_download(name, weights, local_dir=folder, token=False)
                break
            except EntryNotFoundError:
                continue
        hf_hub_download(name, _TOKENIZER, local_dir=folder, token=False)  # last: it marks the end
    except Exception as error:  # its errors depend on the HTTP library
        raise UserError(f"The model {name} could not be downloaded: {error}") from None
