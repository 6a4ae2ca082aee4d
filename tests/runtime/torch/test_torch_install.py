"""Installing into a real CUDA build of PyTorch, as far as that goes with no GPU."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.needs("torch")

PROGRAM = """
import ctypes, pickle, sys, torch, tidemark.torch
from tidemark._torch_sharing import PagesHandle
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

print(pickle.dumps(PagesHandle(PagesHandle.MARK)).hex())
"""

RECEIVER = """
import importlib.util, pickle, sys
print(importlib.util.find_spec("tidemark"))
print(pickle.dumps(pickle.loads(bytes.fromhex(sys.argv[1]))).hex())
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


def receive(sent):
    return subprocess.run([sys.executable, "-I", "-c", RECEIVER, sent], capture_output=True, text=True, timeout=120)


def test_a_handle_prepares_a_receiver_that_lacks_the_package_and_can_be_passed_on(printed):
    assert receive(printed[3]).stdout.split() == ["None", printed[3]]


def test_a_receiver_that_cannot_see_the_senders_files_says_what_to_do(printed):
    elsewhere = bytes.fromhex(printed[3]).replace(b"share/tidemark", b"share/nowhere_")
    assert "ImportError: a CUDA tensor needs the package tidemark" in receive(elsewhere.hex()).stderr
