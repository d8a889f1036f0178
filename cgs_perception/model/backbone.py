"""A ResNet as four stages, for the detector and for the road network."""

import copy
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from cgs_perception.errors import BundleError
from cgs_perception.model.constants import constant

MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
_BATCH_NORM_EPSILON = 1e-5
_CLASSIFIER = ("global_pool", "fc")


def normalise(rgb: Tensor) -> Tensor:
    """(B, H, W, 3) values from 0 to 255 to (B, 3, H, W) FP32 in ImageNet's units."""
    mean, deviation = (constant(values, rgb.device) * 255 for values in (MEAN, DEVIATION))
    # Channels first: a CPU runtime cannot vectorise along three values.
    return (rgb.permute(0, 3, 1, 2).float() - mean[:, None, None]) / deviation[:, None, None]


def resnet_stages(original: Any) -> nn.ModuleList:
    """Copies of the modules that give C2, C3, C4 and C5 in turn, with batch norm folded into the convolutions."""
    resnet = copy.deepcopy(original)
    fold_batch_norm(resnet)
    if hasattr(resnet, "layer4"):  # timm's
        *stem, second, third, fourth = (part for name, part in resnet.named_children() if name not in _CLASSIFIER)
    elif hasattr(resnet, "embedder"):  # transformers' own
        *stem, second, third, fourth = [resnet.embedder, *list(resnet.encoder.stages)]
    else:
        raise BundleError(f"the detector's backbone is a {type(resnet).__name__}, but only a ResNet is supported")
    return nn.ModuleList([nn.Sequential(*stem), second, third, fourth])


def run_resnet(stages: nn.Module, pixels: Tensor) -> list[Tensor]:
    """Each stage's output."""
    maps = [pixels]
    for stage in stages.children():
        maps.append(stage(maps[-1]))
    return maps[1:]


def fold_batch_norm(root: Any) -> None:
    for parent in list(root.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                conv.weight, conv.bias = nn.utils.fuse_conv_bn_weights(
                    conv.weight,
                    conv.bias,
                    norm.running_mean,
                    norm.running_var,
                    _BATCH_NORM_EPSILON,
                    norm.weight,
                    norm.bias,
                )
                setattr(parent, name, nn.Identity())
