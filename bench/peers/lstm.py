"""The LSTM on PyTorch, with Epicenter's weights. Inference takes its best batch size."""

from typing import Any

import torch
from networks import inference_cost, training_cost, weights
from peer import serve


def reorder(gates: torch.Tensor) -> torch.Tensor:
    """Turn ONNX's order of gates into PyTorch's."""
    i, o, f, c = gates.chunk(4)
    return torch.cat([i, f, c, o])


class Classifier(torch.nn.Module):
    def __init__(self, constants: dict[str, torch.Tensor]) -> None:
        super().__init__()
        w, r, biases = constants["W0"][0], constants["R0"][0], constants["B0"][0].chunk(2)
        self.lstm = torch.nn.LSTM(w.shape[1], r.shape[1], batch_first=True)
        names = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")
        self.lstm.load_state_dict(dict(zip(names, map(reorder, (w, r, *biases)), strict=True)))
        self.head = torch.nn.Linear(r.shape[1], 1)
        self.head.load_state_dict({"weight": constants["head"].T, "bias": constants["headBias"]})

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        _, (last, _) = self.lstm(windows)
        return self.head(last).flatten()


def costs(job: Any) -> dict[str, object]:
    network = Classifier(weights(job["model"]))
    y = torch.tensor(job["samples"]["Y"], dtype=torch.float32)
    x = torch.tensor(job["samples"]["X"]).reshape(len(y), -1, network.lstm.input_size)

    def loss(batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        return torch.nn.functional.binary_cross_entropy_with_logits(network(batch[0]), batch[1])

    settings = job["settings"]
    batches = list(zip(x.split(settings["Batch"]), y.split(settings["Batch"]), strict=True))
    return {
        "Logits": network(x).tolist(),
        "Infer": min(inference_cost(network, x.split(size), len(y)) for size in (128, 512, 2048)),
        "Train": training_cost(network, loss, batches, len(y), settings["Rate"]),
    }


if __name__ == "__main__":
    serve(costs)
