import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from small_models import LABELS, QUERIES, VARIANTS, full_size_spec, small_detector, small_spec
from torch.overrides import TorchFunctionMode
from transformers import DetrImageProcessor

from cgs_perception.candidates import HEAD_BOXES, HEAD_SCORES, Candidates
from cgs_perception.errors import BundleError
from cgs_perception.media.images import read_image
from cgs_perception.model.backbone import normalise
from cgs_perception.model.deformable_attention import sample_by_gather
from cgs_perception.model.negative_aware_norm import negative_aware_norm
from cgs_perception.model.network import Network, detector_classes
from cgs_perception.model.obstacle_head import ObstacleHead
from cgs_perception.model.precision import to_half
from cgs_perception.model.pretrained import load_detector
from cgs_perception.model.proposals import describe, propose
from cgs_perception.network_spec import NetworkSpec, resized_shape
from cgs_perception.runtime.deviation import breaches
from cgs_perception.runtime.photographs import photograph
from cgs_perception.runtime.reference import ReferenceBackend
from cgs_perception.weights import Weights

CANVAS = (160, 256)


def inputs(valid=CANVAS):
    return torch.from_numpy(photograph(*CANVAS)), torch.tensor(valid, dtype=torch.float32)


def xyxy(cxcywh):
    return torch.cat([cxcywh[:, :2] - cxcywh[:, 2:] / 2, cxcywh[:, :2] + cxcywh[:, 2:] / 2], 1)


@pytest.fixture(scope="module", params=VARIANTS)
def spec(request, tmp_path_factory):
    return small_spec(tmp_path_factory.mktemp(request.param), request.param)


@pytest.mark.parametrize("valid", [CANVAS, (101, 187)])
def test_queries_equal_the_librarys_own_with_and_without_padding(spec, valid):
    canvas, valid_hw = inputs(valid)
    mask = torch.zeros(1, *CANVAS, dtype=torch.long)
    mask[:, : valid[0], : valid[1]] = 1
    library = load_detector(spec.detector.folder(spec.home))
    expected = library(normalise(canvas[None]) * mask, pixel_mask=mask)
    logits = expected.logits[0]
    scores = logits.softmax(-1)[:, :-1] if library.config.model_type == "detr" else logits.sigmoid()

    found = Candidates(*Network.load(spec)(canvas, valid_hw))

    torch.testing.assert_close(found.boxes_xyxy[:QUERIES], xyxy(expected.pred_boxes[0]), atol=1e-4, rtol=0)
    torch.testing.assert_close(found.class_scores, scores, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        found.nan[:QUERIES], negative_aware_norm(expected.last_hidden_state[0]), atol=1e-3, rtol=0
    )


def test_what_lies_in_the_padding_changes_nothing(spec):
    network, (canvas, valid_hw) = Network.load(spec), inputs((101, 187))
    littered = canvas.clone()
    littered[101:], littered[:, 187:] = 255, 3
    torch.testing.assert_close(network(littered, valid_hw), network(canvas, valid_hw), atol=0, rtol=0)


def test_half_precision_agrees_with_fp32_and_gives_fp32(spec):
    network = to_half(Network.load(spec, sample_by_gather))
    expected, found = (Candidates(*(t.numpy() for t in n(*inputs()))) for n in (Network.load(spec), network))
    assert breaches(expected, found) == []
    assert {array.dtype for array in found} == {np.dtype(np.float32)}
    assert {weight.dtype for weight in network.resnet.parameters()} == {torch.float16}
    boxes = [weight for name, weight in network.named_parameters() if "bbox" in name or "cells" in name]
    assert {weight.dtype for weight in boxes} == {torch.float32}


class WideAccumulation(TorchFunctionMode):
    """FP16 in and out with FP32 sums, as on a GPU. Most processors' own FP16 is far too slow."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        heavy = (torch.conv2d, torch.nn.functional.linear, torch.nn.functional.scaled_dot_product_attention)
        if func in heavy and args[0].dtype == torch.float16:
            return func(*(a.float() if torch.is_tensor(a) else a for a in args), **(kwargs or {})).half()
        return func(*args, **(kwargs or {}))


@pytest.mark.slow
def test_the_real_weights_bear_half_precision(tmp_path):
    network = Network.load(full_size_spec(tmp_path, "detr"))
    canvas, valid_hw = torch.from_numpy(photograph(800, 1344)), torch.tensor([750.0, 1333.0])
    expected = Candidates(*(tensor.numpy() for tensor in network(canvas, valid_hw)))
    to_half(network)
    with WideAccumulation():
        found = Candidates(*(tensor.numpy() for tensor in network(canvas, valid_hw)))
        blank = [network(torch.full_like(canvas, level), valid_hw) for level in (0, 255)]
    assert breaches(expected, found) == []
    assert all(tensor.isfinite().all() for outputs in blank for tensor in outputs)


def test_a_pass_makes_no_tensor_on_the_host_so_a_cuda_graph_can_hold_it(spec):
    network = to_half(Network.load(spec, sample_by_gather)).to("meta")
    program = torch.export.export(network, tuple(tensor.to("meta") for tensor in inputs()), strict=False)
    values = [node.meta.get("val") for node in program.graph.nodes if node.users]
    assert {value.device.type for value in values if isinstance(value, torch.Tensor)} == {"meta"}
    assert not [node for node in program.graph.nodes if "lift_fresh" in str(node.target)]


@pytest.mark.parametrize("context", [True, False])
def test_a_head_of_format_1_gives_its_peaks_as_they_are_after_the_queries(tmp_path, context):
    network = Network.load(small_spec(tmp_path, context=context, stem=False))
    canvas, valid_hw = inputs((101, 187))
    maps = network.head.pyramid(*network.detector_features(network.views(canvas, valid_hw)[0])[:2])
    boxes, nan, peaks = propose(maps, valid_hw, 1)

    found = Candidates(*network(canvas, valid_hw))

    pixels = found.boxes_xyxy * torch.tensor([187, 101, 187, 101])
    described = describe(maps, pixels, valid_hw)
    torch.testing.assert_close(pixels[QUERIES:], boxes)
    torch.testing.assert_close(found.nan[QUERIES:], nan)
    torch.testing.assert_close(found.head_scores[QUERIES:, :-2], torch.cat([peaks, described[QUERIES:, 2:]], 1))
    torch.testing.assert_close(found.head_scores[:QUERIES, :-2], described[:QUERIES])
    assert found.head_scores.shape == (QUERIES + HEAD_BOXES, len(HEAD_SCORES))
    assert found.features.shape == (QUERIES + HEAD_BOXES, 32)
    assert found.feature_map.shape[-1] == 32


@pytest.mark.parametrize("band", [True, False])
def test_the_road_network_reads_nothing_of_the_detector(tmp_path, band):
    first, second = (
        Candidates(*Network.load(small_spec(tmp_path / variant, variant, band=band))(*inputs()))
        for variant in ("plain", "detr")
    )
    assert not torch.equal(first.boxes_xyxy[:QUERIES], second.boxes_xyxy[:QUERIES])
    for field in ("boxes_xyxy", "nan", "head_scores", "features"):
        torch.testing.assert_close(getattr(first, field)[QUERIES:], getattr(second, field)[QUERIES:])
    for field in ("surfaces", "feature_map", "band_rows"):
        torch.testing.assert_close(getattr(first, field), getattr(second, field))


def test_a_head_for_other_backbones_is_refused(tmp_path):
    with pytest.raises(BundleError, match=r"head\.safetensors reads maps of"):
        Network.load(replace(small_spec(tmp_path), context=None))


def test_each_score_column_has_its_label(spec):
    assert detector_classes(spec.detector.folder(spec.home)) == list(LABELS)


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    config = small_detector(tmp_path) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "yolos"}))
    with pytest.raises(BundleError, match="'yolos'"):
        detector_classes(tmp_path)


@pytest.mark.parametrize("shape", [(1080, 1920), (480, 640), (375, 1242), (640, 427), (500, 500), (721, 1355)])
def test_frames_are_resized_to_the_librarys_shape(shape):
    pixels = DetrImageProcessor()(images=np.zeros((*shape, 3), np.uint8), return_tensors="pt")["pixel_values"]
    assert resized_shape(*shape) == tuple(pixels.shape[-2:])


@pytest.mark.parametrize(
    ("name", "logits", "box"),
    [
        ("facebook/detr-resnet-50", (-19.1194, -0.0893, -11.0154), (0.4433, 0.5302, 0.8852)),
        ("SenseTime/deformable-detr", (-9.6645, -4.3449, -5.8705), (0.8693, 0.2289, 0.2492)),
        ("SenseTime/deformable-detr-with-box-refine", (-8.8895, -5.4187, -6.8153), (0.7828, 0.2208, 0.4323)),
        ("SenseTime/deformable-detr-with-box-refine-two-stage", (-6.7108, -4.3213, -6.3777), (0.2583, 0.5499, 0.4683)),
    ],
)
def test_real_checkpoints_give_the_librarys_published_values(shared_data, tmp_path, name, logits, box):
    try:
        weights = Weights.of(name)
    except BundleError as error:
        pytest.skip(str(error))
    (tmp_path / "head").write_bytes(ObstacleHead([256, 512, 1024], [1, 1, 1], 5).to_bytes())

    # The first query is a weak one, which feels even the rounding of the resize: so the library's own is used.
    resized = DetrImageProcessor()(images=read_image(shared_data / "cats.png"), do_rescale=False, do_normalize=False)
    canvas = np.asarray(resized["pixel_values"][0], np.uint8).transpose(1, 2, 0)

    found = ReferenceBackend(NetworkSpec(weights, None, tmp_path / "head")).run(canvas)

    x0, y0, x1, y1 = found.boxes_xyxy[0]
    assert ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0) == pytest.approx(box, abs=2e-3)
    scores = found.class_scores[0, :3].astype(float)
    if "deformable" in name:
        assert np.log(scores / (1 - scores)) == pytest.approx(logits, abs=0.03)
    else:  # A softmax keeps the differences between logits.
        assert np.diff(np.log(scores)) == pytest.approx(np.diff(logits), abs=0.03)
