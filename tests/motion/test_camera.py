import cv2
import numpy as np

from graphmod.motion.camera import IDENTITY, align, epipolar_geometry, landmarks
from graphmod.motion.planes import PLANES, Plane, add_camera_planes
from tests.motion.helpers import picture


def test_camera_motion_is_recovered_despite_an_object():
    ground = picture(1, (200, 260))[..., 1].copy()
    truth = cv2.getRotationMatrix2D((130, 100), 1.0, 1.02) + np.array([[0, 0, 4], [0, 0, -2]])
    moved = cv2.warpAffine(ground, truth, (260, 200), borderMode=cv2.BORDER_REFLECT)
    moved[60:130, 40:110] = ground[60:130, 40:110]
    np.testing.assert_allclose(
        align(ground, moved, landmarks(ground)).affine[:2] @ (130, 100, 1), truth @ (130, 100, 1), atol=0.3
    )
    assert align(ground, ground, landmarks(ground)).affine is IDENTITY


def test_parallax_stays_on_its_epipolar_lines_and_an_object_does_not():
    depth = cv2.resize(np.random.default_rng(0).uniform(0.3, 2, (6, 8)).astype(np.float32), (128, 96))
    flow = np.dstack([depth, 0 * depth])
    flow[40:56, 50:66] = 0.5, 1.5
    planes = np.zeros((96, 128, len(PLANES)), np.int8)
    add_camera_planes(planes, flow, np.eye(3), epipolar_geometry(flow, 2), 2)
    assert planes[42:54, 52:64, Plane.epipolar].min() > 50 > 20 > planes[:38, :, Plane.epipolar].max()
