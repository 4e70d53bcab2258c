"""The `mlp` encoder in PyTorch, under pytorch-metric-learning's losses."""

from collections.abc import Callable

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from tfboundary.data import Examples

# From inputs to their labels.
Answer = Callable[[np.ndarray], np.ndarray]

# The library's default is the first of each. For ProxyAnchor it is 1 / alpha.
TEMPERATURES = {"NCA": (1.0, 0.1), "SupCon": (0.1, 0.3), "ProxyAnchor": (1 / 32, 1 / 8)}
_BATCH, _HIDDEN, _WIDTH, _NEIGHBORS, _WEIGHT_DECAY = 200, 400, 20, 15, 0.1
# Its authors train the proxies this much faster than the network.
_PROXY_RATE = 100


def train(name: str, examples: Examples, epochs: int, rate: float, temperature: float) -> Answer:
    """Our scaling, batch and schedule, with fused AdamW. Every training row then votes."""
    import torch
    from pytorch_metric_learning import losses
    from torch import nn

    torch.manual_seed(0)
    labels = np.asarray(examples.labels)
    classes, indices = np.unique(labels, return_inverse=True)
    x, y = torch.tensor(examples.inputs[:]).flatten(1).float(), torch.tensor(indices)
    mean, scale = x.mean(0), x.abs().max()
    x.sub_(mean).div_(scale)
    network = nn.Sequential(
        *(nn.Linear(x.shape[1], _HIDDEN), nn.ReLU(inplace=True)),
        *(nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU(inplace=True)),
        nn.Linear(_HIDDEN, _WIDTH),
    )
    loss = {
        "NCA": losses.NCALoss(softmax_scale=1 / temperature),
        "SupCon": losses.SupConLoss(temperature),
        "ProxyAnchor": losses.ProxyAnchorLoss(len(classes), _WIDTH, alpha=1 / temperature),
    }[name]
    groups = [
        {"params": network.parameters()},
        {"params": loss.parameters(), "weight_decay": 0, "lr": _PROXY_RATE * rate},
    ]
    optimizer = torch.optim.AdamW(groups, rate, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * -(-len(x) // _BATCH))
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(_BATCH):
            optimizer.zero_grad()
            loss(network(x[rows]), y[rows]).backward()
            optimizer.step()
            schedule.step()

    def embed(rows: torch.Tensor) -> np.ndarray:
        with torch.no_grad():
            # All three losses compare directions.
            return nn.functional.normalize(network(rows)).numpy()

    voters = KNeighborsClassifier(_NEIGHBORS, algorithm="brute").fit(embed(x), labels)
    return lambda inputs: voters.predict(embed((torch.tensor(inputs).flatten(1) - mean) / scale))
