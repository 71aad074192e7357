"""The graph auto-encoder on PyTorch Geometric, with Epicenter's weights.

Batches, reverse edges and self-loops are made before the clock starts, and scoring takes its best batch size.
"""

from typing import Any

import torch
from networks import inference_cost, training_cost, weights
from peer import serve
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GATConv
from torch_geometric.utils import add_self_loops, to_undirected


class AutoEncoder(torch.nn.Module):
    def __init__(self, constants: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList()
        for i in range(4):
            weight, attention = constants[f"weight{i}"], constants[f"attention{i}"]
            layer = GATConv(weight.shape[0], weight.shape[1], add_self_loops=False)
            layer.load_state_dict(
                {
                    "lin.weight": weight.T,
                    "att_src": attention[:, 0].reshape(1, 1, -1),
                    "att_dst": attention[:, 1].reshape(1, 1, -1),
                    "bias": constants[f"bias{i}"],
                }
            )
            self.layers.append(layer)

    def forward(self, graph: Data) -> torch.Tensor:
        x = graph.x
        for i, layer in enumerate(self.layers):
            x = layer(x.relu() if i else x, graph.edge_index)
        return x


def to_data(graph: Any, width: int) -> Data:
    edges = torch.tensor([[e["From"], e["To"]] for e in graph["Edges"]]).T
    return Data(x=torch.tensor(graph["X"]).reshape(-1, width), edge_index=add_self_loops(to_undirected(edges))[0])


def costs(job: Any) -> dict[str, object]:
    constants = weights(job["model"])
    network = AutoEncoder(constants)
    graphs = [to_data(g, len(constants["weight0"])) for g in job["graphs"]]

    def batches(size: int) -> list[Data]:
        return [Batch.from_data_list(graphs[i : i + size]) for i in range(0, len(graphs), size)]

    def loss(batch: Data) -> torch.Tensor:
        return (network(batch) - batch.x).square().sum() / len(batch.x)

    settings = job["settings"]
    return {
        "Rebuilt": network(graphs[0]).flatten().tolist(),
        "OneGraph": inference_cost(network, graphs[:64], len(graphs[:64])),
        "Batched": min(inference_cost(network, batches(size), len(graphs)) for size in (32, 128)),
        "Train": training_cost(network, loss, batches(settings["Batch"]), len(graphs), settings["Rate"]),
    }


if __name__ == "__main__":
    serve(costs)
