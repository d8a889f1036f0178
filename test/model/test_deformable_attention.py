import pytest
import torch
from samplings import SIZES, assert_samples_like_the_library

from cgs_perception.model.deformable_attention import sample_by_gather, sample_by_grid


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("sample", [sample_by_grid, sample_by_gather])
def test_each_form_samples_like_the_library(sample, size, dtype):
    assert_samples_like_the_library(sample, size, dtype)
