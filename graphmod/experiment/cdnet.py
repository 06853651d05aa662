"""Facts about CDNet2014."""

from graphmod.video.names import stem

_FOLDS = (
    """
    baseline/highway cameraJitter/badminton badWeather/blizzard dynamicBackground/fountain02
    dynamicBackground/overpass intermittentObjectMotion/sofa lowFramerate/port_0_17fps nightVideos/bridgeEntry
    nightVideos/busyBoulvard PTZ/continuousPan shadow/copyMachine thermal/corridor thermal/lakeSide
    turbulence/turbulence0
    """,
    """
    baseline/pedestrians cameraJitter/traffic badWeather/skating dynamicBackground/boats
    dynamicBackground/fountain01 intermittentObjectMotion/winterDriveway lowFramerate/tramCrossroad_1fps
    nightVideos/tramStation nightVideos/winterStreet PTZ/intermittentPan shadow/busStation thermal/library
    turbulence/turbulence1
    """,
    """
    baseline/office cameraJitter/boulevard badWeather/wetSnow dynamicBackground/canoe
    intermittentObjectMotion/abandonedBox intermittentObjectMotion/parking lowFramerate/tunnelExit_0_35fps
    nightVideos/fluidHighway PTZ/zoomInZoomOut shadow/cubicle shadow/peopleInShade thermal/diningRoom
    turbulence/turbulence2
    """,
    """
    baseline/PETS2006 cameraJitter/sidewalk badWeather/snowFall dynamicBackground/fall
    intermittentObjectMotion/streetLight intermittentObjectMotion/tramstop lowFramerate/turnpike_0_5fps
    nightVideos/streetCornerAtNight PTZ/twoPositionPTZCam shadow/backdoor shadow/bungalows thermal/park
    turbulence/turbulence3
    """,
)
FOLD_OF = {name: fold for fold, names in enumerate(_FOLDS) for name in names.split()}
"""Each of the 53 videos' fold, from 0, in BSUV-Net 2.0's cross-validation (Tezcan et al., arXiv 2101.09585)."""

_BY_STEM = {stem(name): name for name in FOLD_OF}
UCSD_TRAINING = ("baseline", "dynamicBackground", "shadow", "PTZ")
"""The categories that both papers train on before testing on UCSD."""


def cdnet_name(video: str) -> str | None:
    """The `category/video` of CDNet that has a video's own name. UCSD too has a `boats` and a `traffic`."""
    return _BY_STEM.get(stem(video))


def is_in_category(video: str, category: str) -> bool:
    """Whether a video is one of CDNet's in that category."""
    return (cdnet_name(video) or "").lower() == f"{category}/{stem(video)}".lower()
