"""What the PyTorch peers share."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from peer import cpu_per


def weights(encoded: str) -> dict[str, torch.Tensor]:
    """Check an ONNX model against the standard, and return its constants."""
    model = onnx.load_from_string(base64.b64decode(encoded))
    onnx.checker.check_model(model, full_check=True)
    return {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in model.graph.initializer}


def inference_cost(network: torch.nn.Module, batches: Sequence[Any], samples: int) -> float:
    with torch.inference_mode():
        return cpu_per(samples, lambda: [network(batch) for batch in batches])


def training_cost(
    network: torch.nn.Module, loss: Callable[[Any], torch.Tensor], batches: Sequence[Any], samples: int, rate: float
) -> float:
    adam = torch.optim.Adam(network.parameters(), lr=rate, fused=True)

    def epoch() -> None:
        for batch in batches:
            adam.zero_grad()
            loss(batch).backward()
            adam.step()

    return cpu_per(samples, epoch)
