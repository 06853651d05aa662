"""Published F-measures, from Tables 1 and 2 of GraphMOD-Net (Giraldo et al., arXiv 2207.06440).

GraphMOD-Net's and GraphBGS's figures are each video's best run, picked by its test score.
"""

NINE = (
    *("badWeather", "baseline", "cameraJitter", "dynamicBackground", "intermittentObjectMotion"),
    *("lowFramerate", "PTZ", "shadow", "thermal"),
)
"""The CDNet categories that the papers report. They leave out nightVideos and turbulence."""
_CDNET = {
    "GraphMOD-Net": (0.839, 0.955, 0.720, 0.851, 0.554, 0.521, 0.770, 0.942, 0.682),
    "GraphBGS": (0.837, 0.942, 0.700, 0.743, 0.405, 0.558, 0.749, 0.966, 0.729),
    "SuBSENSE": (0.862, 0.950, 0.815, 0.818, 0.657, 0.645, 0.348, 0.899, 0.817),
    "BSUV-Net": (0.871, 0.969, 0.774, 0.797, 0.750, 0.680, 0.628, 0.923, 0.858),
}
METHODS = tuple(_CDNET)
CDNET = {category.lower(): [row[at] for row in _CDNET.values()] for at, category in enumerate(NINE)}
"""Each category's F for each of `METHODS`."""
UCSD = {
    "birds": (0.7391, 0.7495, 0.4832, 0.2625),
    "boats": (0.8007, 0.7765, 0.4550, 0.6621),
    "bottle": (0.8741, 0.8741, 0.6570, 0.5039),
    "chopper": (0.7844, 0.7766, 0.6723, 0.3020),
    "cyclists": (0.7479, 0.7417, 0.1445, 0.4138),
    "flock": (0.5871, 0.5903, 0.2492, 0.0025),
    "freeway": (0.3516, 0.3719, 0.5518, 0.1185),
    "hockey": (0.7804, 0.7664, 0.3611, 0.6908),
    "jump": (0.7602, 0.7734, 0.2295, 0.8697),
    "landing": (0.1840, 0.2452, 0.0026, 0.0012),
    "ocean": (0.8593, 0.8593, 0.2533, 0.5335),
    "peds": (0.8512, 0.8518, 0.5154, 0.6738),
    "skiing": (0.5953, 0.5963, 0.2482, 0.0602),
    "surf": (0.6139, 0.5851, 0.0467, 0.0),
    "surfers": (0.6611, 0.6719, 0.1393, 0.4776),
    "traffic": (0.5722, 0.5722, 0.1165, 0.0),
}
"""Each video's F for each of `METHODS`."""
