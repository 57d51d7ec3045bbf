"""What lessons 06 and 14 keep out of sight."""

import h5py
import numpy as np
import pytest
from scipy.spatial import KDTree

from helpers import chunks, street


@pytest.mark.parametrize(("count", "patch"), [(1, 9), (50, 50), (50, 99), (3000, 500)])
def test_patches_cover_every_point_and_a_small_cloud_takes_one(count, patch):
    points = street.scene(count)
    prepared = points, KDTree(points), np.arange(count)
    cover = street.Cover(prepared, patch)
    members = []
    while cover.seen.min() <= 0.5:  # as in lesson 06
        members.append(cover.next_patch(prepared)[1])
    assert set(np.concatenate(members)) == set(range(count))
    assert (len(members) == 1) == (count <= patch)


def test_a_readers_cloud_keeps_its_detail_far_from_the_origin(tmp_path):
    np.save(
        tmp_path / "scan.npy", [[627_285.01, 4_841_948.0, 9, 255], [627_285.0, 4_841_948.03, 9, 0]]
    )
    assert street.scene(9, tmp_path / "scan.npy") == pytest.approx(
        np.array([[0, 0.03, 0], [0.01, 0, 0]]), abs=1e-6
    )


@pytest.mark.parametrize(
    "cloud", [np.zeros(5), np.zeros((5, 2)), np.zeros((0, 3)), [[0, 0, np.nan]]]
)
def test_a_file_that_is_no_cloud_is_named(cloud, tmp_path):
    np.save(tmp_path / "scan.npy", cloud)
    with pytest.raises(ValueError, match="scan.npy: need rows"):
        street.scene(9, tmp_path / "scan.npy")


@pytest.mark.parametrize("shape", [None, (4, 3, 3), (1, 8, 8), (10, 5, 1)])
@pytest.mark.parametrize("where", [np.s_[3], np.s_[:, 2, 7], np.s_[3:9, 2:4]])
def test_the_pieces_read_are_those_under_the_slice(shape, where, tmp_path):
    wanted = np.zeros((10, 8, 8), np.uint8)
    wanted[where] = 1
    with h5py.File(tmp_path / "movie.h5", "w") as file:
        file.create_dataset("data", data=wanted, chunks=shape)
    expected = {tuple(place) for place in np.argwhere(wanted) // (shape or (1, 8, 8))}
    assert set(map(tuple, np.argwhere(chunks.touched(tmp_path / "movie.h5", where)))) == expected
