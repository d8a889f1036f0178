"""NAN-SPOT, equations 1 to 3."""

from torch import Tensor


def negative_aware_norm(hidden: Tensor) -> Tensor:
    """(..., D) to (...): the L1 norm over the number of active neurons, in FP32."""
    hidden = hidden.float()
    # The paper leaves a vector with no active neuron undefined; here it counts one.
    return hidden.abs().sum(-1) / (hidden > 0).float().sum(-1).clamp(min=1)
