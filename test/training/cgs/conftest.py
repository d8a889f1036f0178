import json

import pytest
from coloured_tiles import COLOURS, TileNetwork, write_tiles
from small_bundles import write_bundle

from cgs_perception.cli.main import main
from cgs_perception.training.cgs.splits import load_splits


@pytest.fixture(scope="session")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    write_tiles(folder / "train")
    write_tiles(folder / "test", 16, seed=1)
    write_bundle(folder / "bundle")
    return folder


@pytest.fixture(scope="session")
def splits(tiles):
    return load_splits([tiles / "train"], [tiles / "test"])


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """A tiny MPNet that knows a few words."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("text")
    words = ["<s>", "<pad>", "</s>", "[UNK]", "<mask>", "warm", "cold", "tile", *COLOURS]
    transformers.MPNetTokenizer(vocab={word: key for key, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.MPNetModel(transformers.MPNetConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def command(tiles, tmp_path, monkeypatch):
    """`cgs train` on the tiles, through the stand-in network. Gives the exit status."""
    monkeypatch.setenv("CGS_CACHE", str(tiles / "cache"))
    monkeypatch.setattr("cgs_perception.detector.open_backend", lambda *_, **__: (TileNetwork(), "tiles"))

    def run(setting, options="", output="run"):
        words = [setting, tiles / "train", "--test", tiles / "test", "--model", tiles / "bundle"]
        words += ["--output", tmp_path / output, "--lambda", 0.5, "--steps", 40, "--learning-rate", 0.03]
        words += [] if setting == "ablation" else ["--geometry", "visual"]
        return main(["train", *map(str, words), *options.split()])

    return run


@pytest.fixture
def train(command, tmp_path):
    """The results of a `command` that must succeed."""

    def run(setting, options="", output="run"):
        assert command(setting, options, output) == 0
        return json.loads((tmp_path / output / "results.json").read_text())

    return run
