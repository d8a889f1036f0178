"""The language-derived target geometry D_txt."""

from collections.abc import Sequence

import numpy as np
import torch

from cgs_perception.detections import Floats
from cgs_perception.errors import InputError
from cgs_perception.model.class_geometry import cosine_distance
from cgs_perception.weights import find_checkpoint

_MOST_TOKENS = 384
"""What all-mpnet-base-v2 was trained to read."""


@torch.no_grad()
def text_embeddings(descriptions: Sequence[str], model_name: str) -> Floats:
    """The paper's e_i, (C, E): the mean of each description's tokens, as sentence-transformers pools them."""
    import transformers  # Seconds that the other geometries need not pay.

    folder = find_checkpoint(model_name)
    transformers.logging.disable_progress_bar()
    try:
        tokeniser = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
        tokens = [
            tokeniser(text, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt") for text in descriptions
        ]
        return np.stack([model(**each).last_hidden_state[0].float().mean(0).numpy() for each in tokens])
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{model_name} is not a text encoder: {' '.join(str(error).split()):.200}") from error


def text_geometry(embeddings: Floats) -> Floats:
    """(C, E) to D_txt (C, C) = 1 - cos(e_i, e_j)."""
    vectors = torch.from_numpy(embeddings).double()
    return np.asarray(cosine_distance(vectors, vectors).fill_diagonal_(0).numpy())
