"""Seeded checkpoints, most of them tiny, with the real architectures, for tests that need no real weights."""

import json
import re
from pathlib import Path

import timm
import torch
import transformers
from safetensors.torch import save_file

from cgs_perception.candidates import ROAD
from cgs_perception.model.obstacle_head import ObstacleHead
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.weights import Weights

VARIANTS = ("plain", "box-refine", "two-stage", "detr")
LABELS = ("N/A", "person", "car", "dog", "chair")
QUERIES = 20
INPUT_SIZE = (160, 256)
STEM_WIDTHS = (64, 128, 256)
RESNET_WIDTHS = (16, 32, 48, 64)
CONTEXT_WIDTH = 32
ROAD_BIAS = 12
GAINS = {
    "pyramid.cells": 0.5,
    r"bbox_embed.*layers\.2": 0.4,
    r"encoder_attn\.[qk]_proj": 1.5,
    r"^model.encoder.*o_proj": 0.3,
}


def small_detector(folder, variant="plain"):
    """Write a detector to `folder`. Its scores and boxes differ from query to query and from picture to picture."""
    deformable = variant != "detr"
    shared = {
        "backbone_config": transformers.ResNetConfig(
            embedding_size=8,
            hidden_sizes=list(RESNET_WIDTHS),
            depths=[1, 1, 1, 1],
            out_indices=[2, 3, 4] if deformable else [4],
        ),
        "id2label": dict(enumerate(LABELS)),
        "num_queries": QUERIES,
        "d_model": 64,
        **{f"{part}_layers": 2 for part in ("encoder", "decoder")},
        **{f"{part}_attention_heads": 4 for part in ("encoder", "decoder")},
        **{f"{part}_ffn_dim": 64 if deformable else 96 for part in ("encoder", "decoder")},
    }
    if deformable:
        model = transformers.DeformableDetrForObjectDetection(
            transformers.DeformableDetrConfig(
                with_box_refine={"plain": False, "box-refine": True, "two-stage": True}[variant],
                two_stage=variant == "two-stage",
                two_stage_num_proposals=QUERIES,
                **shared,
            )
        )
    else:
        model = transformers.DetrForObjectDetection(transformers.DetrConfig(**shared))
    randomise(model).save_pretrained(folder)
    return Path(folder)


def small_context(folder):
    config = transformers.Dinov2Config(
        hidden_size=CONTEXT_WIDTH, num_hidden_layers=2, num_attention_heads=2, mlp_ratio=2, image_size=56, patch_size=14
    )
    randomise(transformers.Dinov2Model(config)).save_pretrained(folder)
    return Path(folder)


def small_stem(folder):
    """A ResNet of timm's with one block a stage."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    state = randomise(timm.create_model("resnet10t")).state_dict()
    save_file({k: v for k, v in state.items() if not k.startswith(("layer4", "fc"))}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet10t"}))
    return Path(folder)


def small_spec(folder, variant="plain", context=True, *, band=True, stem=True):
    """A whole network under `folder`. Its head takes most of any picture for road. With no `stem` it is of format 1."""
    folder = Path(folder)
    detector = Weights.of(str(small_detector(folder / "detector", variant)))
    second = Weights.of(str(small_context(folder / "context"))) if context else None
    own = Weights.of(str(small_stem(folder / "stem"))) if stem else None
    channels = [*(STEM_WIDTHS[: 3 - context] if stem else RESNET_WIDTHS[:3]), *[CONTEXT_WIDTH] * (2 * context)]
    head = randomise(ObstacleHead(channels, [8] * (len(channels) - 1) + [32], *(() if stem else (5,))))
    head.pyramid.surfaces.bias.data[4 * ROAD : 4 * ROAD + 4] = ROAD_BIAS
    (folder / "head.safetensors").write_bytes(head.to_bytes())
    return NetworkSpec(detector, second, folder / "head.safetensors", INPUT_SIZE, stem=own, band=band and stem)


@torch.no_grad()
def randomise(model):
    """Seeded weights that keep the signal's size. The library's own start gives every query the same answer."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in sorted(model.named_parameters()):
        noise = torch.randn(weight.shape, generator=generator)
        if "query_position" in name:
            weight.copy_(2 * noise)
        elif "sampling_offsets.bias" in name:
            weight.copy_(1.5 * noise)
        elif weight.ndim > 1:
            gain = next((gain for part, gain in GAINS.items() if re.search(part, name)), 1.0)
            weight.copy_(gain * noise / weight[0].numel() ** 0.5)
        elif "class_embed" in name:
            weight.fill_(-1.0)
        elif "bbox" in name and len(weight) == 4:
            weight.copy_(
                torch.tensor([0.0, 0.0, 1.0, 1.0]) * (0.6 if getattr(model.config, "two_stage", False) else -0.7)
            )
        elif name.endswith("bias") and not name.startswith("pyramid.cells"):
            weight.copy_(0.02 * noise)
    for name, buffer in sorted(model.named_buffers()):
        if name.endswith("running_var"):
            buffer.uniform_(0.6, 1.2, generator=generator)
        elif name.endswith("running_mean"):
            buffer.normal_(0, 0.1, generator=generator)
    return model.eval()


def full_size_spec(folder, family):
    """The real DETR with DINOv2, or a seeded D-DETR of the published size."""
    channels, context, stem = list(STEM_WIDTHS), None, Weights.of("timm/resnet18.a1_in1k")
    if family == "detr":
        name, context, channels = "facebook/detr-resnet-50", Weights.of("facebook/dinov2-small"), [64, 128, 384, 384]
    else:
        staged = family == "two-stage"
        config = transformers.DeformableDetrConfig(
            backbone_config=transformers.ResNetConfig(out_indices=[2, 3, 4]),
            num_labels=91,
            with_box_refine=staged,
            two_stage=staged,
        )
        name = str(folder / "detector")
        randomise(transformers.DeformableDetrForObjectDetection(config)).save_pretrained(name)
    (folder / "head").write_bytes(randomise(ObstacleHead(channels, [56, 72, 96, 288][: len(channels)])).to_bytes())
    return NetworkSpec(Weights.of(name), context, folder / "head", stem=stem, band=True)
