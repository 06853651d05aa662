"""The proposer: a small U-Net that gives each pixel's logit of lying on a moving object.

It reads a frame's cue planes, and what a frozen MobileNetV3 encoder sees in the frame. Both run on ONNX Runtime, which
starts a second sooner than torch and needs a tenth of its memory. `training/` defines and trains them.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from graphmod.errors import GraphmodError
from graphmod.motion.background import Background
from graphmod.motion.clip import Motion
from graphmod.motion.cues import CueMaker, Cues, Spacing
from graphmod.threads import cores

WEIGHTS = Path(__file__).parent.parent / "weights"
ENCODER = WEIGHTS / "encoder.onnx"
SHIPPED = ("generated", "tuned")
"""The first has seen only generated scenes, and no appearance. The second is the one in the model card."""
ENCODER_OUTPUTS = {"stride_8": 40, "stride_16": 112, "stride_32": 160}
"""The encoder's feature maps, and their channels."""
EMBEDDING = 12
"""Numbers that say what a place looks like."""


def proposer_file(name: str) -> Path:
    return WEIGHTS / f"proposer-{name}.onnx" if name in SHIPPED else Path(name)


@cache
def _session(path: Path, changed: int, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])


def _load(path: Path) -> Any:
    """A network, loaded once for as long as its file stays the same."""
    try:
        return _session(path, path.stat().st_mtime_ns, min(4, cores()))
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise GraphmodError(f"setting proposer: cannot load {path}: {error}") from error


def encode(frame: np.ndarray) -> dict[str, np.ndarray]:
    """The encoder's float32 maps (1, channels, height / stride, width / stride) of a YCrCb frame."""
    maps = _load(ENCODER).run(None, {"frame": cv2.cvtColor(frame, cv2.COLOR_YCrCb2RGB)[None]})
    return dict(zip(ENCODER_OUTPUTS, maps, strict=True))


class Proposer:
    """Runs the proposer called `name` on the frames of one video, in order."""

    def __init__(self, name: str) -> None:
        self._path = proposer_file(name)
        self._key_frame: np.ndarray | None = None
        self._encoded: dict[str, np.ndarray] = {}

    def __call__(self, cues: Cues) -> Motion:
        network = _load(self._path)
        planes, *maps = network.get_inputs()
        if maps and cues.key_frame is not self._key_frame:
            self._key_frame, self._encoded = cues.key_frame, encode(cues.key_frame)
        logits, *seen = network.run(None, {"planes": cues.planes[None, ..., : planes.shape[-1]], **self._encoded})
        return Motion(cues, logits[0], seen[0][0] if seen else np.zeros((1, 1, 1 + EMBEDDING), np.float32))

    def standing(self, picture: np.ndarray, background: Background) -> np.ndarray:
        """The mask of the objects that a YCrCb picture holds and the background lacks, as in a clip of one frame."""
        cues = CueMaker(lambda _: picture, float, range(1), [background], Spacing(1))(0)
        return self(cues).logits > 0
