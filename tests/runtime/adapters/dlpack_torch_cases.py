from contextlib import closing

import pytest
import torch
from dlpack_peer import Peer

TYPES = "float64 float32 float16 bfloat16 int8 int16 int32 int64 uint8 bool"
DAWDLE = 100_000_000  # of the GPU's cycles


@pytest.fixture
def peer():
    with closing(Peer("cuda:0")) as made:
        yield made


@pytest.fixture(params=["default stream", "side stream"])
def stream(request):
    with torch.cuda.stream(torch.cuda.Stream() if request.param == "side stream" else None):
        yield


@pytest.mark.parametrize("dtype", TYPES.split())
def test_every_type_goes_and_comes_back(peer, dtype):
    view = torch.arange(24).reshape(2, 3, 4).to(getattr(torch, dtype)).cuda().permute(2, 0, 1)[1::2]
    peer.take(view)
    peer.clone()
    back = torch.from_dlpack(peer)
    assert (back.dtype, back.device, back.tolist()) == (view.dtype, view.device, view.tolist())


# Each of these two goes round twice, as loading a kernel waits for the GPU and would hide a race.


@pytest.mark.usefixtures("stream")
def test_an_op_writes_pytorchs_memory_in_order(peer):
    for _ in range(2):
        tensor = torch.ones(1000, device="cuda")
        torch.cuda._sleep(DAWDLE)
        tensor.add_(2)
        peer.take(tensor)
        peer.double()
        peer.clone()
        assert tensor.tolist() == [6] * 1000


@pytest.mark.usefixtures("stream")
def test_pytorch_writes_a_buffer_in_order(peer):
    for _ in range(2):
        peer.take(torch.ones(1000), copy=True)
        peer.double()
        shared = torch.from_dlpack(peer)
        torch.cuda._sleep(DAWDLE)
        shared.add_(1)
        del shared
        peer.double()
        assert torch.from_dlpack(peer).tolist() == [6] * 1000


def test_an_import_keeps_pytorchs_block_until_it_is_given_back(peer):
    before = torch.cuda.memory_allocated()
    peer.take(torch.ones(1024, device="cuda"))
    assert torch.cuda.memory_allocated() == before + 4096
    peer.clone()
    assert torch.cuda.memory_allocated() == before
