import weakref
from contextlib import closing

import numpy as np
import pytest
from dlpack_peer import Peer

TYPES = "float64 float32 float16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
BLOCK = np.arange(24, dtype="float32").reshape(2, 3, 4)
VIEWS = {
    "transposed": BLOCK.T,
    "backwards with gaps": BLOCK[::-1, 1:, ::-2],
    "broadcast": np.broadcast_to(BLOCK[1, 2], (3, 4)),
    "new axes": BLOCK[None, :, None],
    "scalar": BLOCK[1, 1, 1, ...],
    "empty": BLOCK[:, :0],
}


@pytest.fixture
def peer():
    with closing(Peer("host")) as made:
        yield made


@pytest.fixture
def other():
    with closing(Peer("host")) as made:
        yield made


@pytest.mark.parametrize("dtype", TYPES.split())
def test_every_type_goes_and_comes_back(peer, dtype):
    peer.take(BLOCK.astype(dtype), copy=True)
    np.testing.assert_array_equal(np.from_dlpack(peer), BLOCK.astype(dtype), strict=True)


@pytest.mark.parametrize("view", VIEWS)
def test_every_layout_goes_and_comes_back(peer, view):
    peer.take(VIEWS[view], copy=True)
    np.testing.assert_array_equal(np.from_dlpack(peer), VIEWS[view], strict=True)


def test_both_sides_write_the_same_memory(peer, other):
    peer.take(np.array([[1.0, 2, 3], [4, 5, 6]]), copy=True)
    shared = np.from_dlpack(peer)
    shared[0, 2] = 10
    column = shared[::-1, 2]
    other.take(column)
    column = weakref.ref(column)
    other.double()
    assert column() is not None
    other.clone()
    assert column() is None
    assert np.from_dlpack(other).tolist() == [12, 20]

    del shared
    peer.double()
    assert np.from_dlpack(peer).tolist() == [[2, 4, 40], [8, 10, 24]]


def test_the_read_only_flag_crosses_both_ways(peer, other):
    peer.take(BLOCK, copy=True)
    peer.read_only = True
    shared = np.from_dlpack(peer)
    assert not shared.flags.writeable
    other.take(shared)
    with pytest.raises(BufferError, match="imported read-only"):
        other.double()


def test_what_cannot_be_imported_is_explained(peer):
    with pytest.raises(BufferError, match="is in pageable memory"):
        peer.take(BLOCK)
    with pytest.raises(BufferError, match="element type that Tidemark lacks"):
        peer.take(BLOCK.astype("complex64"), copy=True)
