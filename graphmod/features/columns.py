"""The columns of the invariant features. They say how an instance changes and moves, whatever scene it is in.

A node table stores `FRAME_TABLE`, then `APPEARANCE_TABLE`. New columns go at the end of their table, and a model finds
its own by name.
"""

import numpy as np

from graphmod.columns import Column, names_of
from graphmod.motion.proposer import EMBEDDING

EVIDENCE = {
    "probability": "the proposer's probability, as a ramp from logit -4 to 4",
    "long": "the change of luma from the long-term background",
    "long_chroma": "the change of colour from it",
    "unrest": "the place's unrest",
    "both_ends": "the lesser change from the video's first and last moments",
    "either_end": "the greater of those two",
    "short": "the change of luma from the short-term background",
    "short_chroma": "the change of colour from it",
    "spread": "the luma's spread within a second",
    "flicker": "the lesser change from a step before and after",
    "change": "the lesser change from a stride before and after",
    "flow": "the residual flow",
}
"""Per-pixel cues that are averaged over the mask, over the ring just outside it, and over the frame."""
_RATIO, _SHARE, _FLAG = "log ratio", "0 to 1", "0 or 1"
FRAME_TABLE = (
    *(Column(name, f"The mask's mean of {what}", "plane / 32") for name, what in EVIDENCE.items()),
    *(Column(f"{name}_over_ring", f"`{name}` against the ring's", _RATIO) for name in EVIDENCE),
    *(Column(f"{name}_over_frame", f"`{name}` against the frame's", _RATIO) for name in EVIDENCE),
    Column("logit", "The proposer's mean logit, capped at 8", "logit"),
    Column("share_likely", "Pixels with a logit above 0", _SHARE),
    Column("share_sure", "Pixels with a logit above 2", _SHARE),
    Column("share_possible", "Pixels with a logit above -2", _SHARE),
    Column("darker", "Pixels darker than the background, as a shadow's are", _SHARE),
    Column("gain_spread", "How far the mask is from being the background times one gain", _SHARE),
    Column("likeness", "The correlation of its luma with the background's", "-1 to 1"),
    Column("outline", "The frame's gradient along the outline", "log levels"),
    Column("outline_over_background", "That against the background's, which is greater for a ghost", _RATIO),
    Column("detail_over_background", "The gradient inside against the background's", _RATIO),
    Column("contrast", "Its mean luma's distance from the ring's", "log levels"),
    Column("flow_apart", "Its mean flow's distance from the ring's", "log pixels a step"),
    Column("flow_coherence", "Its mean flow over its mean speed", _SHARE),
    Column("size", "Its share of the frame", "log"),
    Column("fill", "Its share of its box", _SHARE),
    Column("aspect", "Its box's width over height", _RATIO),
    Column("roundness", "The root of its area over its outline's length", _RATIO),
    Column("at_border", "Whether it touches the frame's edge", _FLAG),
    Column("camera_speed", "The camera's motion at its centre", "log(1 + pixels a step)"),
    Column("score", "The segmenter's confidence", _SHARE),
    Column("named", "Whether the segmenter gave it a class", _FLAG),
    Column("mover", "Whether that class can move by itself", _FLAG),
    Column("unnamed", "Whether only its motion made a segmenter cut it out", _FLAG),
    Column("remainder", "Whether it is what other instances leave of a motion blob", _FLAG),
    Column("peak_logit", "The proposer's highest logit in it", "logit"),
    Column("looks", "How much it looks like something that moves, whatever it does", "logit"),
    Column("hue", "The mask's mean change of colour beyond a shadow's", "plane / 32"),
    Column("epipolar", "How far its flow leaves the epipolar lines, against the ring's", _RATIO),
    Column("ring_logit", "The proposer's mean logit in the ring", "logit"),
    Column("crowd", "How many instances its frame has", "log"),
)
APPEARANCE_TABLE = (
    *(Column(f"mean_{name}", f"The mask's mean {name} plane", "plane / 16") for name in ("luma", "red", "blue")),
    *(Column(f"embedding_{at}", "A projection of the encoder's features", "standard units") for at in range(EMBEDDING)),
)
"""What an instance looks like. No learner reads these, since they differ by scene: they only find look-alikes."""
FOLLOWED = ("logit", "share_likely", "long_over_ring", "change_over_ring", "flow_apart", "outline_over_background")
_SPANS = {
    "near": "Its mean over 8 nodes each way",
    "track": "Its mean over the track",
    "peak": "The track's highest `_near`",
}
TRACK_TABLE = (
    *(Column(f"{name}_{span}", f"`{name}`: {what}", "the same") for span, what in _SPANS.items() for name in FOLLOWED),
    Column("near_length", "Nodes of the track within 8 each way", "log"),
    Column("track_length", "Nodes of the track, up to 60", "log"),
    Column("near_travel", "How far it got within those 8, less the camera's motion", "log own sizes"),
    Column("track_travel", "The extent of its whole path, up to 5", "log own sizes"),
    Column("straightness", "`near_travel` over the length of that path", _SHARE),
    Column("unsteadiness", "How much its box changes shape from node to node", "log own sizes"),
    Column("track_seconds", "How long the track lasts, up to 10", "log seconds"),
    Column("frame_travel", "The extent of its whole path", "log frame widths"),
    Column("progress", "That extent over the length of the path: low for what sways", _SHARE),
    Column("near_seen", "The share of the nearby frames in which the track was seen", _SHARE),
    Column("size_over_track", "Its size against the track's mean", _RATIO),
)
FRAME_COLUMNS = names_of(FRAME_TABLE)
STORED_COLUMNS = FRAME_COLUMNS + names_of(APPEARANCE_TABLE)
VECTOR_COLUMNS = FRAME_COLUMNS + names_of(TRACK_TABLE)
"""What learners read."""
_VERDICTS = (
    "probability",
    "logit",
    "share_likely",
    "share_sure",
    "share_possible",
    "peak_logit",
    "ring_logit",
    "looks",
)
_SEGMENTER = ("score", "named", "mover", "unnamed", "remainder")
_GEOMETRY = ("size", "at_border", "crowd", "flow_apart", "flow_coherence")
_STEADY = {*_VERDICTS, *_SEGMENTER, *_GEOMETRY}
CAMERA_BOUND = {name for name in FRAME_COLUMNS if name not in _STEADY}
CAMERA_BOUND |= {f"{name}_{span}" for name in CAMERA_BOUND.intersection(FOLLOWED) for span in _SPANS}
"""The columns that also vary with contrast, noise and clutter. By them, a network learns its videos by heart."""


def split_stored(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stored features as their frame columns and their appearance. Columns that an older table lacks are NaN."""
    whole = np.full((len(features), len(STORED_COLUMNS)), np.nan, np.float32)
    whole[:, : features.shape[1]] = features
    return whole[:, : len(FRAME_COLUMNS)], whole[:, len(FRAME_COLUMNS) :]
