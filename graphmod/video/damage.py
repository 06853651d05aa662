"""From the trace of a video file: which of its frames are damaged, and how many are lost where."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphmod.video.stamps import repaired_times
from graphmod.video.timeline import DEFAULT_RATE
from graphmod.video.trace import Trace

_BROADCAST = ("mpegts", "mpeg")
"""Formats whose clock has 33 bits."""
_CUT_ANYWHERE = (*_BROADCAST, "h264", "hevc", "mpegvideo", "m4v", "flv", "dhav")
"""Formats in which a sound recording may begin between two key frames."""
_REORDERED = 4
"""How far a packet's place in the file may be from its frame's place on the screen."""
_LONGEST_LOSS = 60.0
"""Seconds of lost frames that keep their places. A longer loss is a pause."""
_SHORT_LOSS = 2.0
"""Where transport streams meet, a gap of fewer seconds is a loss, and a longer one lies between two recordings."""
_CLUSTER_HEADER = 32
"""Bytes that Matroska may put between two packets, beyond the usual."""
_AVI_INDEX_ENTRY, _AVI_PADDING = 16, 8
"""Bytes for each frame in an AVI's index, and those that it may put between two packets."""


@dataclass
class Diagnosis:
    """Arrays "per frame" have an entry for each decoded frame, in the order of showing."""

    trace: Trace

    @cached_property
    def ordinals(self) -> np.ndarray:
        """Per frame: its place in the decoder's output. What a stream holds before its first key frame is left out."""
        return np.flatnonzero(np.array(self.trace.shown, int) >= self._first_packet)

    @cached_property
    def packets(self) -> np.ndarray:
        """Per frame: its packet."""
        return np.array(self.trace.shown, int)[self.ordinals].clip(max=len(self.trace.stamps) - 1)

    @cached_property
    def stamped_times(self) -> np.ndarray | None:
        """Per frame: seconds, or None if the file has no stamps."""
        wrap = 1 << 33 if self.trace.format in _BROADCAST else None
        return repaired_times(np.array(self.trace.stamps)[self.packets], self.trace.tick, wrap)

    @cached_property
    def step(self) -> float:
        """The usual seconds between frames."""
        if self.stamped_times is None:
            return self.trace.stated_period or 1 / DEFAULT_RATE
        return float(np.quantile(np.diff(self.stamped_times), 0.5, method="lower"))

    @cached_property
    def room(self) -> np.ndarray:
        """Per frame: how many more frames would fit into the time before it."""
        if self.stamped_times is None:
            return np.zeros(len(self.packets), int)
        return np.maximum(np.round(np.diff(self.stamped_times, prepend=0) / self.step).astype(int) - 1, 0)

    @cached_property
    def damaged(self) -> np.ndarray:
        """Per frame: whether its picture cannot be trusted."""
        smeared = np.isin(self.ordinals, [ordinal for smear in self.trace.smears for ordinal in smear])
        damaged = self._tainted[self.packets] | smeared
        keys = [key for key in self.trace.key_frames if key and self._tainted[key - 1]]
        for key in np.flatnonzero(np.isin(self.packets, keys)):
            # A frame that is stored after a key frame, and shown before it, also builds on the ones before.
            before = slice(max(0, key - 4 * _REORDERED), key)
            damaged[before] |= self.packets[before] > self.packets[key]
        return damaged

    @cached_property
    def is_reordered(self) -> bool:
        return bool((np.diff(self.packets) < 0).any())

    @cached_property
    def lost(self) -> np.ndarray:
        """Per frame, and last for the end: how many frames are lost before it.

        They are counted by the gap in time that they left, or else by their packets.
        """
        stamps, first, last = np.array(self.trace.stamps), self.packets[0], self.packets[-1]
        lost = np.append(np.where(self._is_near_damage & ~self.pauses, self.room, 0), 0)
        dropped = np.setdiff1d(np.flatnonzero(self._tainted[:-1]), [*self.packets, *self.trace.hidden])
        if self.stamped_times is None:
            np.add.at(lost, np.searchsorted(np.maximum.accumulate(self.packets), dropped), 1)
            return lost
        lost[0] = np.count_nonzero((dropped < first + _REORDERED) & (stamps[dropped] < stamps[first]))
        lost[-1] = np.count_nonzero((dropped > last - _REORDERED) & (stamps[dropped] > stamps[last]))
        unplaced = max(0, round(self.trace.stated_end / self.step) - len(self.packets) - lost.sum())
        if self._has_lost_its_middle and self._is_near_damage.any():
            after = np.searchsorted(np.maximum.accumulate(self.packets), min(self._flaws), "right")
            lost[after] += unplaced
        elif self.trace.format == "avi" and self._tainted[0] and not self.is_cut:
            lost[0] += unplaced
        return lost

    @cached_property
    def pauses(self) -> np.ndarray:
        """Per frame: whether it follows a loss that is too long for its frames to keep their places."""
        return self._is_near_damage & (self.room * self.step > _LONGEST_LOSS)

    @cached_property
    def first_uncounted(self) -> int | None:
        """The first frame before which an unknown number are lost. Without stamps, any damage may hide some."""
        near = np.flatnonzero(self._is_near_damage)
        if self._has_lost_its_middle:  # The total is known, so one loss can be counted, but not two.
            return None if len(near) and near[-1] - near[0] == len(near) - 1 else int(near[0]) if len(near) else 0
        is_unstamped = self.stamped_times is None or (self.trace.format == "avi" and not self.trace.indexed)
        uncounted = near if is_unstamped else np.flatnonzero(self.pauses)
        return int(uncounted[0]) if len(uncounted) else None

    @cached_property
    def missing_seconds(self) -> float:
        """By how much the file is shorter than its headers say. FFmpeg ends quietly at a cut."""
        missing = self.trace.stated_end - self.trace.end
        if self._has_lost_its_middle:
            return 0 if self._is_near_damage.any() else missing
        return missing if self.trace.end and missing > max(0.25, 3 * self.step) else 0

    @cached_property
    def is_cut(self) -> bool:
        trace = self.trace
        # A Matroska file that was never closed states no length, and its reader drops a last, cut packet in silence.
        is_unclosed = trace.format == "matroska" and not trace.stated_end and trace.leftover > _CLUSTER_HEADER
        is_last_refused = len(trace.stamps) - 1 in self._flaws and len(trace.stamps) - 1 not in self.packets
        return bool(self.missing_seconds or is_unclosed or is_last_refused)

    @cached_property
    def _first_packet(self) -> int:
        trace = self.trace
        return min(trace.keys | trace.key_frames, default=0) if trace.format in _CUT_ANYWHERE else 0

    @cached_property
    def _has_lost_its_middle(self) -> bool:
        """Whether an AVI has fewer frames than it states, though its index is there, out of place.

        Without the index its stamps only count its packets, and so close up over those that are lost.
        """
        trace = self.trace
        is_short = trace.format == "avi" and not trace.indexed and trace.stated_end > trace.end + trace.tick / 2
        return is_short and trace.leftover >= _AVI_INDEX_ENTRY * len(trace.stamps)

    @cached_property
    def _gap_before(self) -> np.ndarray:
        """Per packet: the seconds that are missing before its frame."""
        gaps = np.zeros(len(self.trace.stamps))
        np.maximum.at(gaps, self.packets, self.room * self.step)
        return gaps

    @cached_property
    def _holes(self) -> set[int]:
        """The packets before which the container's reader stepped over damage in silence."""
        skipped = np.array(self.trace.skipped)
        if self._has_lost_its_middle:
            return set(np.flatnonzero(skipped > _AVI_PADDING).tolist())
        if self.trace.format == "matroska":  # A pause leaves a gap in time too, but no more bytes than any cluster.
            usual = np.clip(skipped[self._gap_before == 0].max(initial=0) + 4, _CLUSTER_HEADER, 2 * _CLUSTER_HEADER)
            return set(np.flatnonzero((self._gap_before > 0) & (skipped > usual)).tolist())
        return set()

    @cached_property
    def _flaws(self) -> set[int]:
        """The packets that are damaged themselves, or that build on one that is lost."""
        trace = self.trace
        flaws = trace.refused | trace.broken | {hole - 1 for hole in self._holes} | (self._holes - trace.key_frames)
        if trace.format != "mpegts":
            flaws |= trace.flagged
        else:
            for number in trace.flagged:  # It comes one packet early, and also where two streams were joined.
                gap = self._gap_before[max(0, number - _REORDERED) : number + _REORDERED].max()
                if number + 2 not in trace.keys or 0 < gap <= _SHORT_LOSS:
                    flaws.add(number + 1)
        if trace.key_frames and trace.format not in _CUT_ANYWHERE and not {0} & (trace.key_frames | trace.keys):
            flaws.add(0)
        return {min(number, len(trace.stamps) - 1) for number in flaws if number >= self._first_packet}

    @cached_property
    def _tainted(self) -> np.ndarray:
        """Per packet: whether it is flawed, or comes after a flaw and before the next key frame."""
        tainted = np.zeros(len(self.trace.stamps), bool)
        keys = np.array([*sorted(self.trace.key_frames), len(tainted)])
        for number in self._flaws:
            tainted[number : keys[np.searchsorted(keys, number, "right")]] = True
        return tainted

    @cached_property
    def _is_near_damage(self) -> np.ndarray:
        """Per frame: whether a gap in time before it is a loss, and not the recorder's own doing."""
        suspect = self._tainted.copy()
        suspect[list(self._holes)] = True
        # Where a reordered stream stops, frames that would be shown before its last one have not come yet.
        stops_early = self.trace.format in _CUT_ANYWHERE and self.is_reordered and not self.room[:-_REORDERED].any()
        is_short = self.trace.stated_end > self.trace.end + self.step / 2 and not self._has_lost_its_middle
        suspect[-1] |= (stops_early or (is_short and self.is_reordered)) and self.room[-_REORDERED:].any()
        before, earlier = np.append(0, np.cumsum(suspect)), np.append(self.packets[0], self.packets[:-1])
        low = np.maximum(np.minimum(earlier, self.packets) - _REORDERED, 0)
        high = np.minimum(np.maximum(earlier, self.packets) + _REORDERED + 1, len(suspect))
        return before[high] > before[low]
