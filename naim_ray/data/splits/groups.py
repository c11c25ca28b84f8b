"""Finds the rows that belong together because they share a group value, a photo, or a copy of a photo."""

import numpy as np
import pandas as pd
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from naim_ray.data.images.scan import THUMBNAIL, Scan
from naim_ray.data.tables.table import Table

_GREY_LEVELS = 4.0
"""The thumbnails of copies differ by less than this (root mean square), and by under a tenth of their contrast."""
_NEIGHBOURS = 8
_BLOCK = 4096


def _components(count: int, links: np.ndarray) -> np.ndarray:
    graph = coo_array((np.ones(len(links), dtype=bool), (links[:, 0], links[:, 1])), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def _links_of_equals(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return links [m, 2] from each `present` row to the first row with the same value."""
    rows = np.flatnonzero(present)
    labels = pd.factorize(values[rows])[0]
    return np.column_stack([rows, rows[np.unique(labels, return_index=True)[1]][labels]])


def _low_frequencies(thumbnails: np.ndarray) -> np.ndarray:
    """Return 11 DCT coefficients of each thumbnail. The DCT is orthonormal, so they never overstate a distance."""
    cube = thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL, 3).astype(np.float32)
    spectrum = dctn(cube, axes=(1, 2, 3), norm="ortho")
    return np.hstack([spectrum[:, :3, :3, 0].reshape(-1, 9), spectrum[:, 0, 0, 1:]])


def _difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.mean((a.astype(np.float32) - b) ** 2, axis=1)))


def near_duplicates(thumbnails: np.ndarray) -> np.ndarray:
    """Return links [m, 2] between distinct pictures that are resized or recompressed copies of each other."""
    blocks = range(0, len(thumbnails), _BLOCK)
    coarse = np.concatenate([_low_frequencies(thumbnails[at : at + _BLOCK]) for at in blocks])
    tree, found = KDTree(coarse), []
    for at in blocks:
        radius = _GREY_LEVELS * np.sqrt(thumbnails.shape[1])
        distance, other = tree.query(coarse[at : at + _BLOCK], _NEIGHBOURS, distance_upper_bound=radius)
        near = np.isfinite(distance)
        pairs = np.column_stack([at + np.nonzero(near)[0], other[near]])
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        a, b = thumbnails[pairs[:, 0]], thumbnails[pairs[:, 1]]
        contrast = a.reshape(-1, THUMBNAIL**2, 3).std(axis=1, dtype=np.float32).mean(axis=1)
        found.append(pairs[_difference(a, b) <= np.minimum(_GREY_LEVELS, contrast / 10)])
    links = np.concatenate(found)
    chains = _components(len(thumbnails), links)
    # Copies all resemble each other. If a chain of links ends far from its first picture, it is a series of
    # similar pictures, such as scans or drawings, and its links are dropped.
    linked, first = np.unique(links), np.unique(chains, return_index=True)[1][chains]
    drifting = np.zeros(len(chains), dtype=bool)
    for rows in np.array_split(linked, len(blocks)):
        drifting[chains[rows[_difference(thumbnails[rows], thumbnails[first[rows]]) > _GREY_LEVELS]]] = True
    return np.asarray(links[~drifting[chains[links[:, 0]]]])


def group_rows(
    table: Table, scan: Scan | None = None, keys: np.ndarray | None = None, owners: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's group, numbered by first appearance.

    `keys` replaces the table's group column. `owners` gives the row of each scanned photo, where rows do not have
    exactly one.
    """
    if keys is None and table.config.group:
        keys = table.cells(table.config.group).keys()
    links = [np.zeros((0, 2), dtype=int)]
    if scan is not None and scan.digests.any():
        links = [_links_of_equals(scan.digests, scan.digests != 0)]
        if table.config.near_duplicates:
            distinct = np.unique(links[0][:, 1])
            thumbnails = scan.thumbnails if len(distinct) == len(scan.digests) else scan.thumbnails[distinct]
            links.append(distinct[near_duplicates(thumbnails)])
        links = links if owners is None else [owners[each] for each in links]
    if keys is not None:
        links.append(_links_of_equals(keys, keys != ""))
    return np.asarray(pd.factorize(_components(len(table), np.concatenate(links)))[0])
