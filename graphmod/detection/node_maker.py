"""The first half of detection, the same for every input: from frames to motion, instances and features."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from graphmod.config import Config
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.stills import is_stills, visitors
from graphmod.detection.window import Window
from graphmod.errors import GraphmodError, InputError
from graphmod.features.sets import describe
from graphmod.instances import Instance
from graphmod.motion.clip import Clip, Motion
from graphmod.motion.measure import measure_motion
from graphmod.segment.base import Segmenter, arguments, checked, segmenter_class
from graphmod.store.nodes import FrameNodes
from graphmod.video.truth import read_roi


@dataclass
class NodeMaker:
    """It can be pickled until its first use, which builds the segmenter, so each worker builds one once."""

    config: Config
    videos: Sequence[str]
    """The names of all the videos that it will be given."""
    _segmenter: Segmenter | None = None

    def make(
        self, source: FirstPass | Window, indices: range, found: Iterable[Sequence[Instance]] | None = None
    ) -> list[FrameNodes]:
        """The nodes of the frames at `indices`. If their instances have been `found` before, none is cut again.

        The `source` gives the frames and their backgrounds: a first pass over a whole video, or a stream's window.
        """
        config, clip = self.config, Clip(source.video.name, indices, source.video.frames, source.timeline)
        motions = measure_motion(
            clip, source.times.__getitem__, source.rate, source.backgrounds(indices.start), config.proposer
        )
        # Motion that the segmenter has read waits here for the features. `itertools.tee` would hold 57 frames of it.
        waiting: deque[Motion] = deque(maxlen=None if config.features == "invariant" else 0)

        def for_segmenter() -> Iterator[Motion]:
            for motion in motions:
                waiting.append(motion)
                yield motion

        if found is None and is_stills(config, source.timeline):
            found = visitors(clip.frames, clip.timeline, indices)
        elif found is None:
            found = checked(self._built_segmenter(), clip, for_segmenter(), read_roi(source.video.roi, clip.size))
        for_features = (waiting.popleft() if waiting else next(motions) for _ in indices)
        return list(describe(config.features, clip, found, for_features, source.median))

    def _built_segmenter(self) -> Segmenter:
        if self._segmenter is None:
            try:
                self._segmenter = segmenter_class(self.config.segmenter)(**arguments(self.config, self.videos))
            except InputError as error:  # No one video is at fault, so this ends the run.
                raise GraphmodError(str(error)) from error
        return self._segmenter
