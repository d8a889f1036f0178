"""Training the head on stored crops of both views. It resumes where it was interrupted."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from cgs_perception.model.obstacle_head import ObstacleHead, Whitening
from cgs_perception.storage import atomically
from cgs_perception.training.hardware import training_device, training_precision
from cgs_perception.training.obstacles.crop_store import Batch, CropStore
from cgs_perception.training.obstacles.loss import obstacle_loss

_LEARNING_RATE = 3e-3
_DROPOUT = 0.2
_WITHOUT_LAST_TAP = 0.15
_WITH_FAINT_DETAIL = 0.1
_FIXED_NORMS_FROM = 0.7
"""The share of the steps after which batch norm is fixed, as in use, with one set of statistics for both views."""
_SAVE_EVERY = 100


def train_head(
    whitening: Whitening, batch_sizes: Mapping[CropStore, int], steps: int, seed: int, checkpoint: Path
) -> ObstacleHead:
    """Each step takes a batch from each store."""
    torch.manual_seed(seed)
    head = ObstacleHead(whitening.channels, whitening.kept)
    head.whitening = whitening
    device = training_device()
    pyramid = head.pyramid.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(pyramid, multi_avg_fn=get_ema_multi_avg_fn(1 - min(1, 12 / steps)), use_buffers=True)
    optimiser = torch.optim.AdamW(pyramid.parameters(), _LEARNING_RATE, weight_decay=0.05, fused=True)
    parts = {"pyramid": pyramid, "average": average, "optimiser": optimiser}
    done = 0
    if checkpoint.is_file():
        state = torch.load(checkpoint, device, weights_only=True)
        done = state["step"]
        for name, part in parts.items():
            part.load_state_dict(state[name])

    rng = np.random.default_rng(seed)
    orders = {store: _order(len(store), steps, size, rng) for store, size in batch_sizes.items()}
    progress = tqdm(range(done, steps), "head: training", total=steps, initial=done, mininterval=1)
    for step in progress:
        torch.manual_seed(seed + step)
        pyramid.train(step < _FIXED_NORMS_FROM * steps)
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / (0.04 * steps), 1, 1.5 * (1 - step / steps))
        optimiser.zero_grad()
        losses = [_learn(pyramid, whitening, store.batch(order[step], device)) for store, order in orders.items()]
        torch.nn.utils.clip_grad_norm_(pyramid.parameters(), 5.0, error_if_nonfinite=True)
        optimiser.step()
        average.update_parameters(pyramid)
        progress.set_postfix(loss=" ".join(f"{loss.item():.2f}" for loss in losses), refresh=False)
        if (step + 1) % _SAVE_EVERY == 0:
            with atomically(checkpoint, overwrite=True) as path, path.open("wb") as file:
                torch.save({"step": step + 1, **{name: part.state_dict() for name, part in parts.items()}}, file)
    head.pyramid.load_state_dict(average.module.state_dict())
    return head.cpu().eval()


def _order(crops: int, steps: int, size: int, rng: np.random.Generator) -> list[list[int]]:
    epochs = np.concatenate([rng.permutation(crops) for _ in range(1 + steps * size // crops)])
    return list(epochs[: steps * size].reshape(steps, size).tolist())


def _learn(pyramid: nn.Module, whitening: Whitening, batch: Batch) -> Tensor:
    """Add the batch's gradients, and give its loss."""
    # DINOv2's deepest features tell drawn cones from real ones, so the head must also do without them.
    draws, device = torch.rand(len(batch.fine)), batch.fine.device
    if whitening.kept[-1] < batch.coarse.shape[1]:
        batch.coarse[draws < _WITHOUT_LAST_TAP, -whitening.kept[-1] :] = 0
    batch.fine[draws > 1 - _WITH_FAINT_DETAIL] *= 0.3
    with torch.autocast(device.type, torch.bfloat16, enabled=training_precision(device) == torch.bfloat16):
        maps = pyramid(*(F.dropout2d(features, _DROPOUT, inplace=True) for features in (batch.fine, batch.coarse)))
    loss = obstacle_loss(maps, batch.boxes, batch.labels)
    loss.backward()
    return loss.detach()
