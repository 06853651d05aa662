"""A GCN sweep, beside the same model in DGL's stock GraphConv, trial after trial."""

from functools import partial

import dgl
import numpy as np
import scipy.sparse as sp
import torch
from dgl.nn import GraphConv
from torch.nn import functional as F

from benchmarks.common import Options, Row, agree, finish, table, timed
from benchmarks.inputs import Input, inputs
from graphmod.config import PROTOCOLS, GcnConfig
from graphmod.learn.gcn import Gcn, normalized_adjacency

SMALL, SEEDS = 6000, 12
CPU = torch.device("cpu")


def stock_gcn(
    weights: sp.csr_array,
    vectors: np.ndarray,
    train: np.ndarray,
    validation: np.ndarray,
    config: GcnConfig,
    seed: int = 0,
) -> np.ndarray:
    """Whether each node is moving, at the epoch of the lowest validation loss."""
    torch.manual_seed(seed)
    graph, features = dgl.from_scipy(sp.csr_matrix(normalized_adjacency(weights)), "w"), torch.from_numpy(vectors)
    first, second = GraphConv(853, config.width, "none", bias=False), GraphConv(config.width, 2, "none", bias=False)
    groups = [{"params": first.parameters(), "weight_decay": config.weight_decay}, {"params": second.parameters()}]
    adam, lowest, waited, best = torch.optim.Adam(groups, config.learning_rate), np.inf, 0, torch.empty(0)

    def forward(labels: np.ndarray, training: bool) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = first(graph, features, edge_weight=graph.edata["w"]).relu()
        logits = second(graph, F.dropout(hidden, config.dropout, training), edge_weight=graph.edata["w"])
        return logits, F.cross_entropy(logits[labels != 0], torch.from_numpy(labels[labels != 0] > 0).long())

    for _ in range(config.epochs):
        adam.zero_grad()
        forward(train, True)[1].backward()
        adam.step()
        with torch.no_grad():
            logits, loss = forward(validation, False)
        lowest, waited, best = (float(loss), 0, logits) if loss < lowest else (lowest, waited + 1, best)
        if waited >= config.patience:
            break
    return best.argmax(1).numpy() > 0


def stock_epoch(given: Input, weights: sp.csr_array) -> float:
    """DGL's seconds for one more epoch. Its set-up and its slower first call are left out."""
    train, validation, _ = given.draws([0.05])
    configs = (GcnConfig(epochs=epochs, patience=epochs) for epochs in (1, 1, 11))
    _, short, long = (timed(partial(stock_gcn, weights, given.vectors, train[:, 0], validation, c))[1] for c in configs)
    return (long - short) / 10


def _ours(
    weights: sp.csr_array, vectors: np.ndarray, train: np.ndarray, validation: np.ndarray, config: GcnConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each node is moving, and each trial's epochs."""
    model = Gcn(weights, vectors, config)
    fit = model.fit(train, validation, range(train.shape[1]), CPU)
    return model.predict(fit.weights, CPU) > 0, fit.epochs


def _accuracies(given: Input) -> dict[str, np.ndarray]:
    """Test accuracy over seeds, trained to the end."""
    weights, (train, validation, test) = given.graph(), given.draws([0.1])
    repeated, config = np.repeat(train, SEEDS, axis=1), GcnConfig()
    said = {
        "graphmod": _ours(weights, given.vectors, repeated, validation, config)[0],
        "DGL": np.array(
            [stock_gcn(weights, given.vectors, train[:, 0], validation, config, seed) for seed in range(SEEDS)]
        ).T,
        "with input dropout": _ours(weights, given.vectors, repeated, validation, GcnConfig(input_dropout=0.5))[0],
    }
    return {name: (moving[test] == (given.labels[test, None] > 0)).mean(0) for name, moving in said.items()}


def run(options: Options) -> None:
    accuracies = {given.name: _accuracies(given) for given in inputs(options, min(SMALL, options.nodes))}
    described = [
        {"input": name} | {who: f"{a.mean():.3f} ± {a.std(ddof=1):.3f}" for who, a in runs.items()}
        for name, runs in accuracies.items()
    ]
    table(f"Test accuracy on {SMALL:,} nodes, mean and SD of {SEEDS} seeds", described)
    rows: list[Row] = []
    for given in inputs(options):
        weights, (train, validation, _) = given.graph(), given.draws(PROTOCOLS["graphmod-net"]["densities"] * 3)
        (_, epochs), seconds = timed(partial(_ours, weights, given.vectors, train, validation, GcnConfig()))
        each, peer = seconds / len(epochs), stock_epoch(given, weights) * epochs.mean()
        rows.append(
            {"input": given.name, "epochs": epochs.mean(), "s a trial": each, "DGL": peer, "ratio": peer / each}
        )
    table(f"A split's 12 trials on {options.nodes:,} nodes, to the end. DGL's is extrapolated from ten epochs.", rows)
    for runs in accuracies.values():
        noise = 2 * np.hypot(runs["graphmod"].std(ddof=1), runs["DGL"].std(ddof=1))
        agree(runs["graphmod"].mean() >= runs["DGL"].mean() - noise, "test accuracy is below DGL's beyond seed noise")
    finish("gcn", min(row["ratio"] for row in rows), rows=rows, accuracy=described)
