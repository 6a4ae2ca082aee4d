"""Installing into a real CUDA build of PyTorch, as far as that goes with no GPU."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.needs("torch")

PROGRAM = """
import ctypes, pickle, sys, torch, tidemark.torch
from tidemark._torch_backend import PagesHandle
from tidemark._watch._native import native

if torch.version.cuda is None:
    sys.exit(print("no CUDA"))
library = ctypes.CDLL("libc10_cuda.so")
allocator = ctypes.POINTER(ctypes.c_void_p).in_dll(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE")
release, methods = torch.__version__, allocator[0]

torch.__version__ = "2.99.0"
try:
    tidemark.torch.install()
except tidemark.InvalidInputError:
    print("refused", tidemark.torch.is_installed(), allocator[0] == methods)
torch.__version__ = release
tidemark.torch.install()
print("installed", tidemark.torch.is_installed(), allocator[0] == methods)

# As every NCCL group does from 2.15: a snapshot, and a trace tracker.
print(torch.cuda.memory_snapshot(), native.tidemark_watch_torch_cache(release.encode(), False))

sent = pickle.dumps(PagesHandle(PagesHandle.MARK))
print(pickle.dumps(pickle.loads(sent)) == sent)
"""


@pytest.fixture(scope="module")
def printed(prefix):
    variables = os.environ | {"PYTHONPATH": str(prefix / "share/tidemark/python")}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=variables, text=True, timeout=120)
    if output == "no CUDA\n":
        pytest.skip("this PyTorch was built without CUDA")
    return output.splitlines()


def test_installing_is_all_or_nothing_and_the_calls_of_an_nccl_group_succeed(printed):
    assert printed[:3] == ["refused False True", "installed True False", "[] 0"]


def test_a_handle_that_is_passed_on_still_prepares_its_receiver(printed):
    assert printed[3:] == ["True"]
