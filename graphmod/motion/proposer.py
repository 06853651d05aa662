"""A small U-Net that turns a frame's cues into each pixel's log-odds of lying on a moving object.

It runs on ONNX Runtime, which starts a second sooner than torch and needs a tenth of its memory. `training/` defines
and trains it.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.errors import GraphmodError
from graphmod.threads import cores

WEIGHTS = Path(__file__).parent.parent / "weights"
SHIPPED = ("generated", "tuned")
"""The first has seen only generated scenes. The second was then tuned on the real videos in the model card."""


def proposer_file(name: str) -> Path:
    return WEIGHTS / f"proposer-{name}.onnx" if name in SHIPPED else Path(name)


@cache
def _session(name: str, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(proposer_file(name).read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise GraphmodError(f"setting proposer = {name!r}: cannot load it: {error}") from error


def propose(planes: np.ndarray, name: str) -> np.ndarray:
    """float32 log-odds (height, width) for one frame's `Cues.planes`."""
    return _session(name, min(4, cores())).run(None, {"planes": planes[None]})[0][0]
