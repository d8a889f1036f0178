"""The whole network, defined once for every back end: a canvas in, the tensors of `Candidates` out."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cgs_perception.errors import BundleError
from cgs_perception.model.backbone import fold_batch_norm, normalise, resnet_stages, run_resnet
from cgs_perception.model.band import band_rows, cut_band, far_end, within_band
from cgs_perception.model.deformable_attention import Sampler, sample_by_grid
from cgs_perception.model.negative_aware_norm import negative_aware_norm
from cgs_perception.model.obstacle_head import Maps, ObstacleHead
from cgs_perception.model.pretrained import detector_config, load_detector
from cgs_perception.model.proposals import Proposals, describe, hottest, pool_features, propose, surface_shares
from cgs_perception.model.query_detector import QueryDetector
from cgs_perception.model.road_features import RoadBackbones
from cgs_perception.network_spec import BAND_HEIGHT, NetworkSpec, whole_view_shape
from cgs_perception.stages import run_stages

_RIM, _WHOLE_VIEW_RIM = 1.0, 0.5
_PEAKS = 120
"""Of each view, before repeats are dropped. The smallest canvas has 121 cells in its whole view."""
_SAFELY_IN_BAND = 12.0


def detector_classes(folder: Path) -> list[str]:
    """The checkpoint's label for each column of `class_scores`."""
    config = detector_config(folder)
    return [str(config.id2label.get(column, "N/A")) for column in range(config.num_labels)]


class Network(nn.Module):
    """A canvas is (H, W, 3) RGB from 0 to 255, with the picture in its top left `valid_hw`, an FP32 pair.

    The methods after `forward` are the stages that `stages.run_stages` puts in order.
    """

    def __init__(self, spec: NetworkSpec, detector: Any, sample: Sampler = sample_by_grid) -> None:
        super().__init__()
        self.spec = spec
        self.resnet = resnet_stages(detector.model.backbone.model)
        self.transformer = QueryDetector(detector, sample)
        self.backbones = RoadBackbones.load(spec)
        self.head = ObstacleHead.load(spec.head_file)
        fold_batch_norm(self.head)
        self.eval().requires_grad_(False)

    @classmethod
    def load(cls, spec: NetworkSpec, sample: Sampler = sample_by_grid) -> Network:
        network = cls(spec, load_detector(spec.detector.folder(spec.home)), sample)
        pixels = torch.zeros(1, 3, 32, 32)
        widths = [tap.shape[1] for tap in network.backbones(pixels, run_resnet(network.resnet, pixels))]
        fitted = list(network.head.whitening.channels)
        if widths != fitted:
            raise BundleError(f"{spec.head_file} reads maps of {fitted} channels, but the backbones give {widths}")
        return network

    def forward(self, canvas: Tensor, valid_hw: Tensor) -> tuple[Tensor, ...]:
        return tuple(run_stages(self.spec, lambda stage, inputs: getattr(self, stage)(*inputs), canvas, valid_hw))

    def views(self, canvas: Tensor, valid_hw: Tensor) -> tuple[Tensor, ...]:
        """The normalised pixels and the picture's size in the whole view; with a band, also that view's pixels."""
        pixels = normalise(canvas[None])
        pixels = pixels * _valid_pixels(pixels, valid_hw).float()
        if not self.spec.band:
            return pixels, valid_hw.clone()
        shape = whole_view_shape(canvas.shape[0], canvas.shape[1])
        small, large = (
            torch.stack([torch.full((), side, dtype=torch.float32, device=canvas.device) for side in sides])
            for sides in (shape, canvas.shape[:2])
        )
        return pixels, valid_hw * small / large, F.interpolate(pixels, shape, mode="bilinear")

    def detector_features(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """The ResNet's maps that the transformer reads. Before them come the features of a head without a stem."""
        maps = run_resnet(self.resnet, pixels)
        for_head = () if self.spec.stem else self.head.whitening(self.backbones(pixels, maps))
        return *for_head, *maps[-self.transformer.levels :]

    def queries(self, pixels: Tensor, valid_hw: Tensor, *maps: Tensor) -> tuple[Tensor, ...]:
        """Boxes, class scores and NAN. Of the pixels it reads only the shape."""
        found = self.transformer(maps, _valid_pixels(pixels, valid_hw))
        return found.boxes_xyxy, found.class_scores, negative_aware_norm(found.hidden)

    def road_features(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """The fine and the coarse features of either view."""
        return tuple(self.head.whitening(self.backbones(pixels)))

    def whole_view(
        self, pixels: Tensor, valid_hw: Tensor, view_hw: Tensor, fine: Tensor, coarse: Tensor
    ) -> tuple[Tensor, ...]:
        """The whole view's maps, its feature map and the road's far end; with a band, also its rows and pixels."""
        maps = self.head.pyramid(fine, coarse)
        far = far_end(surface_shares(maps), view_hw)
        outputs = *maps, self.head.whitening.feature_map(coarse), far
        if not self.spec.band:
            return outputs
        rows = band_rows(far[0], valid_hw)
        return *outputs, rows, cut_band(pixels, rows)

    def candidates(self, valid_hw: Tensor, view_hw: Tensor, *found: Tensor) -> tuple[Tensor, ...]:
        """From the queries, the whole view's outputs, and the band's rows and features."""
        query_boxes, class_scores, query_nan, cells, surfaces, hidden, feature_map, far, *of_band = found
        whole, extent, view_extent = Maps(cells, surfaces, hidden), _extent(valid_hw), _extent(view_hw)
        proposals = (
            propose(whole, view_hw, _WHOLE_VIEW_RIM, _PEAKS) if self.spec.stem else propose(whole, view_hw, _RIM)
        )
        proposals = proposals._replace(boxes=proposals.boxes / view_extent * extent)
        band = _Band(self.head.pyramid(*of_band[1:]), of_band[0], valid_hw) if of_band else None
        if band:
            proposals = band.merged_with(proposals)
        elif self.spec.stem:
            proposals = hottest(proposals, proposals.peaks[:, 0] >= 0)
        boxes = torch.cat([query_boxes, proposals.boxes / extent])
        of_whole = describe(whole, boxes * view_extent, view_hw)
        scores, in_band = band.describe(boxes * extent, of_whole) if band else (of_whole, 0 * of_whole[:, :1])
        queries = query_boxes.shape[0]
        scores = torch.cat([scores[:queries], torch.cat([proposals.peaks, scores[queries:, 2:]], 1)])
        certainty, likeliest = surface_shares(whole).max(0)
        return (
            boxes,
            class_scores.clone(),
            torch.cat([query_nan, proposals.nan]),
            torch.cat([scores, of_whole[:, :1], in_band], 1),
            pool_features(feature_map, boxes * view_extent, view_hw),
            feature_map[0].permute(1, 2, 0),
            torch.stack([likeliest.float(), certainty]),
            view_hw.clone(),
            far.clone(),
            band.rows / valid_hw[0] if band else 0 * valid_hw,
        )


class _Band:
    """The band's maps, asked about boxes in pixels of the canvas."""

    def __init__(self, maps: Maps, rows: Tensor, valid_hw: Tensor) -> None:
        self.rows, self._maps, self._frame_hw = rows, maps, valid_hw
        self._valid_hw = torch.stack([rows[1] - rows[0], valid_hw[1]])
        self._offset = torch.stack([0 * rows[0], rows[0]] * 2)

    def merged_with(self, coarse: Proposals) -> Proposals:
        """The band's boxes replace the whole view's small ones inside it, and give way where its edge cuts them."""
        fine = propose(self._maps, self._valid_hw, _RIM, _PEAKS)
        fine = fine._replace(boxes=fine.boxes + self._offset)
        small = coarse.boxes[:, 3] - coarse.boxes[:, 1] < BAND_HEIGHT / 4
        replaced = small & within_band(coarse.boxes, self.rows, self._frame_hw, _SAFELY_IN_BAND)
        both = Proposals(*map(torch.cat, zip(coarse, fine, strict=True)))
        return hottest(both, torch.cat([~replaced, within_band(fine.boxes, self.rows, self._frame_hw)]))

    def describe(self, boxes: Tensor, of_whole: Tensor) -> tuple[Tensor, Tensor]:
        """Each box's description from the sharper view that holds it, and (N, 1) whether that is the band."""
        inside = within_band(boxes, self.rows, self._frame_hw)[:, None]
        return torch.where(inside, describe(self._maps, boxes - self._offset, self._valid_hw), of_whole), inside.float()


def _extent(hw: Tensor) -> Tensor:
    return torch.stack([hw[1], hw[0]] * 2)


def _valid_pixels(pixels: Tensor, valid_hw: Tensor) -> Tensor:
    rows, columns = (torch.arange(size, device=pixels.device).float() for size in pixels.shape[-2:])
    return (rows[:, None] < valid_hw[0]) & (columns < valid_hw[1])
