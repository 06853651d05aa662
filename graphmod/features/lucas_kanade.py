"""Dense single-scale Lucas-Kanade flow, after MATLAB's `opticalFlowLK`."""

import numpy as np
from numba import njit

NOISE = 0.009
"""An eigenvalue of the structure tensor below this, for intensities in 0..1, carries no information."""


@njit(cache=True, nogil=True, error_model="numpy")
def lucas_kanade(current: np.ndarray, previous: np.ndarray, box: tuple[int, int, int, int]) -> np.ndarray:
    """Flow (2, height, width) as x then y, within `box` of two uint8 frames. It equals a crop of the whole frame's.

    Gradients use the kernel [1, -8, 0, 8, -1] / 12 and the window is [1, 4, 6, 4, 1] / 16 each way; both repeat the
    frame's border. Two eigenvalues above `NOISE` give the least-squares flow, one gives its part along the
    gradient, and none gives zero.
    """
    left, top, right, bottom = box
    height, width = bottom - top, right - left
    last_y, last_x = current.shape[0] - 1, current.shape[1] - 1
    # Sums are kept as whole numbers (gradients times 12 * 255, windows times 256), which float64 holds exactly.
    products, rows = np.empty((5, width + 4)), np.empty((5, height + 4, width))
    for row in range(height + 4):
        y = min(max(top + row - 2, 0), last_y)
        line, before = current[y], previous[y]
        up2, up1 = current[max(y - 2, 0)], current[max(y - 1, 0)]
        down1, down2 = current[min(y + 1, last_y)], current[min(y + 2, last_y)]
        for column in range(width + 4):
            x = min(max(left + column - 2, 0), last_x)
            near = np.int64(line[min(x + 1, last_x)]) - np.int64(line[max(x - 1, 0)])
            dx = 8 * near - np.int64(line[min(x + 2, last_x)]) + np.int64(line[max(x - 2, 0)])
            dy = 8 * (np.int64(down1[x]) - np.int64(up1[x])) - np.int64(down2[x]) + np.int64(up2[x])
            dt = 12 * (np.int64(line[x]) - np.int64(before[x]))
            products[0, column], products[1, column], products[2, column] = dx * dx, dx * dy, dy * dy
            products[3, column], products[4, column] = dx * dt, dy * dt
        for term in range(5):
            p, out = products[term], rows[term, row]
            for x in range(width):
                out[x] = p[x] + 4 * (p[x + 1] + p[x + 3]) + 6 * p[x + 2] + p[x + 4]
    flow, sums, floor = np.zeros((2, height, width)), np.empty((5, width)), NOISE * 256 * (12 * 255) ** 2
    for y in range(height):
        for term in range(5):
            r, out = rows[term], sums[term]
            for x in range(width):
                out[x] = r[y, x] + 4 * (r[y + 1, x] + r[y + 3, x]) + 6 * r[y + 2, x] + r[y + 4, x]
        for x in range(width):
            xx, xy, yy, xt, yt = sums[0, x], sums[1, x], sums[2, x], sums[3, x], sums[4, x]
            if xx + yy < floor:
                continue
            gap = np.sqrt((xx - yy) ** 2 + 4 * xy * xy)
            large, small = (xx + yy + gap) / 2, (xx + yy - gap) / 2
            if small >= floor:
                determinant = xx * yy - xy * xy
                flow[0, y, x], flow[1, y, x] = (xy * yt - yy * xt) / determinant, (xy * xt - xx * yt) / determinant
            elif large >= floor:
                ex, ey = (large - yy, xy) if xx >= yy else (xy, large - xx)
                along = -(ex * xt + ey * yt) / (large * (ex * ex + ey * ey))
                flow[0, y, x], flow[1, y, x] = along * ex + 0.0, along * ey + 0.0  # -0.0 would turn the angle to -pi.
    return flow
