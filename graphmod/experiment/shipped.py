"""The shipped weights that an experiment uses, and the videos that they have seen."""

from collections.abc import Sequence

from graphmod.config import Config
from graphmod.detection.models import choose_model
from graphmod.learn.model import Model
from graphmod.store.workspace import VideoRecord


def shipped_for(config: Config) -> Model:
    """The model that `detect` uses with this segmenter."""
    return choose_model(None, None, {"segmenter": config.segmenter})[0]


def seen_videos(videos: Sequence[VideoRecord], config: Config) -> set[str]:
    """Those that trained the proposer or the model, known by their content, if the experiment uses either."""
    uses_proposer = config.features == "invariant" or config.segmenter.lower() in ("motion", "sam")
    if "inductive" not in config.learners and not (uses_proposer and config.proposer == "tuned"):
        return set()
    seen = set(shipped_for(config).card.seen)
    return {video.name for video in videos if video.content in seen}
