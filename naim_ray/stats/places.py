"""Places on the Earth, given as latitude and longitude in degrees."""

import numpy as np

EARTH_RADIUS_KM = 6371.0


def in_space(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Return points [n, 3] in kilometres from the Earth's centre. Near places keep their real distance."""
    north, east = np.radians(latitude), np.radians(longitude)
    return EARTH_RADIUS_KM * np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]


def areas(points: np.ndarray, count: int) -> np.ndarray:
    """Divide `points` [n, 3] into at most `count` compact areas of like size, and return each one's area.

    The fullest area is halved across its longest direction, again and again. Equal points stay together.
    """
    area, final = np.zeros(len(points), int), set[int]()
    while (made := int(area.max()) + 1) < count and len(final) < made:
        sizes = np.bincount(area)
        sizes[list(final)] = 0
        inside = np.flatnonzero(area == (fullest := int(sizes.argmax())))
        centred = points[inside] - points[inside].mean(axis=0)
        along = (centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]).round(6)
        if not np.ptp(along):
            final.add(fullest)
            continue
        middle = np.median(along)
        area[inside[along > middle if middle < along.max() else along == middle]] = made
    return area
