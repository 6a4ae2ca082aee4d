import pytest
from package_support import HERE, PREFIX, python

pytestmark = [pytest.mark.gpu, pytest.mark.needs("cupy")]


def test_cupys_cases(adopt_cases):
    adopt_cases(python("-m", "pytest", "-q", HERE / "cupy_cases.py", chatty=True))


def test_the_cupy_example():
    printed = python(PREFIX / "libexec/tidemark/examples/cupy_arrays.py", chatty=True)
    assert printed.startswith("cuda:0: the graph gave 7.0\nout of memory on cuda:0")
