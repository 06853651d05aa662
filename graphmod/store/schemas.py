"""The one definition of every stored table. `python -m graphmod.store.schemas FOLDER` writes them out as JSON."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphmod.config import Config
from graphmod.store.manifest import VERSION, Manifest


def _table(*columns: tuple[str, pa.DataType, str]) -> pa.Schema:
    fields = [pa.field(name, kind, metadata={"doc": doc}) for name, kind, doc in columns]
    return pa.schema(fields, metadata={"graphmod_version": str(VERSION)})


_VIDEO = ("video", pa.string(), "The video's name.")
_FRAME = ("frame", pa.int32(), "The frame, counted from 1.")
_INSTANCE = (
    _FRAME,
    ("box", pa.list_(pa.int32(), 4), "Left, top, right, bottom in pixels; right and bottom are excluded."),
    ("mask", pa.string(), "COCO compressed RLE counts of the mask within the box."),
    ("score", pa.float32(), "The segmenter's confidence, 0 to 1."),
    ("class", pa.string(), "The segmenter's name for the object, or empty."),
)
INSTANCES = _table(*_INSTANCE)
NODES = _table(
    _VIDEO,
    *_INSTANCE,
    ("step", pa.list_(pa.float32(), 4), "Pixels to the next frame: x, y from the camera, x, y of its own; or zeros."),
    ("features", pa.list_(pa.float32()), "The feature vector."),
    ("label", pa.int8(), "From the truth: 1 moving, -1 static, 0 unknown."),
    ("time", pa.float64(), "Seconds from the video's first frame. Tables written by version 1 lack it."),
)
REGIONS = _table(
    ("nodes", pa.list_(pa.int32()), "Rows of the matching node table that cover these pixels; may be empty."),
    ("moving", pa.int64(), "How many of the scored pixels are moving."),
    ("static", pa.int64(), "How many are static."),
)
VERTICES = _table(
    _VIDEO,
    _FRAME,
    ("track", pa.int32(), "The node's track within its video, counted from 1; 0 where tracks are not followed."),
)
EDGES = _table(
    ("source", pa.int32(), "A row of vertices.parquet."),
    ("target", pa.int32(), "A later row. Each undirected edge is stored once."),
    ("weight", pa.float32(), "The edge's weight."),
)
_SOLVE = (
    ("split", pa.string(), "The split's name."),
    ("learner", pa.string(), "gcn, spline, inductive or module:Class."),
    ("backend", pa.string(), "The libraries that multiplied by the graph, and the device."),
    ("sampling", pa.string(), "node or frame."),
    ("density", pa.float64(), "The share that was asked to be labelled."),
    ("repetition", pa.int32(), "The random draw, counted from 1."),
    ("labels", pa.int64(), "Training nodes."),
    ("epochs", pa.int32(), "Epochs of a GCN, or steps of an inductive fit (0 if it was discarded); otherwise null."),
    ("validation_f", pa.float64(), "Mean pixel F of the held-out videos; without any, F over the validation nodes."),
)
SOLVES = _table(
    *_SOLVE,
    ("training_nodes", pa.list_(pa.int32()), "The nodes whose labels it was given, as rows of vertices.parquet."),
    ("validation_nodes", pa.list_(pa.int32()), "The nodes whose labels it could stop by."),
    ("held_out", pa.list_(pa.string()), "The training videos that gave it no labels."),
    ("held_out_f", pa.list_(pa.float64()), "Its pixel F on each of them."),
)
RESULTS = _table(
    *_SOLVE,
    ("chosen", pa.bool_(), "Whether this is the split's winner, whose masks were written."),
    ("seen", pa.bool_(), "Whether the video trained shipped weights that the run used."),
    _VIDEO,
    ("category", pa.string(), "The video's category."),
    *((name, pa.int64(), "Pixels; null for a video without truth.") for name in ("tp", "fp", "fn", "tn")),
    *(
        (name, pa.float64(), "CDNet's metric; null for a video without truth.")
        for name in ("recall", "specificity", "fpr", "fnr", "pwc", "precision", "f_measure")
    ),
)
SCORES = _table(_VIDEO, ("scores", pa.list_(pa.float32()), "A score for each of its nodes. Positive is moving."))
TABLES = {
    "nodes": NODES,
    "scores": SCORES,
    "regions": REGIONS,
    "vertices": VERTICES,
    "edges": EDGES,
    "results": RESULTS,
    "solves": SOLVES,
}


def to_lists(matrix: np.ndarray) -> pa.Array:
    """A matrix as a list column."""
    return pa.ListArray.from_arrays(np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1], matrix.ravel())


def to_matrix(column: pa.ChunkedArray, width: int) -> np.ndarray:
    """A list column as a matrix."""
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), width)


def documents() -> dict[str, str]:
    """The text of each file in `schemas/`."""
    described: dict[str, Any] = {"config": Config.model_json_schema(), "workspace": Manifest.model_json_schema()}
    for name, schema in TABLES.items():
        columns = [{"name": f.name, "type": str(f.type), "description": f.metadata[b"doc"].decode()} for f in schema]
        described[name] = {"table": name, "version": VERSION, "columns": columns}
    return {f"{name}.json": json.dumps(document, indent=2) + "\n" for name, document in described.items()}


if __name__ == "__main__":
    for file_name, text in documents().items():
        (Path(sys.argv[1]) / file_name).write_text(text)
