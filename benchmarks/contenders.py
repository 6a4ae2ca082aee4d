"""The allocators that tidemark-benchmark measures, and the modules by which it reaches PyTorch's and RMM's."""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from children import ChildError, execute
from comparison import ASYNC, EXPANDABLE, PYTORCH, RMM_ARENA, RMM_POOL, TIDEMARK, UNDER_PYTORCH, UNTIMED
from samples import Results

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Contender:
    """A way to run a Google Benchmark program."""

    name: str
    flags: Sequence[str] = ()
    variables: dict[str, str] = field(default_factory=dict)

    def run(self, command: Sequence[str | Path], results: Results) -> None:
        """Adds a sample for each counter of each case."""
        try:
            report = json.loads(execute([*command, *self.flags, "--benchmark_format=json"], self.variables))
        except (ChildError, json.JSONDecodeError) as error:
            results.failures[self.name] = str(error)
            return
        results.device = results.device or report["context"]["device"]
        for run in report["benchmarks"]:
            case = run["name"].partition("/iterations:")[0]
            if run.get("error_occurred"):
                results.failures[f"{self.name}, {case}"] = run["error_message"]
                continue
            fields = list(run)
            for counter in fields[fields.index("time_unit") + 1 :]:
                results.samples[self.name][f"{case}/{counter}"].append(run[counter])


BUILT_IN = (
    Contender(TIDEMARK),
    Contender(UNTIMED, variables={"TIDEMARK_TIMING": "off"}),
    Contender(ASYNC, ["--contender=cuda-async"]),
)


def package_folder(name: str) -> Path:
    """Without importing it, which can take seconds."""
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"{sys.executable} does not have {name}")
    return Path(spec.origin).parent


def build_module(name: str, version: str, flags: Sequence[str], cache: Path) -> Path:
    """A module in `cache` is used again if it was built from the same sources for the same version."""
    source = HERE / "allocator" / f"{name}_contender.cpp"
    headers = (source.with_name("contender.hpp"), source.with_name("cuda_contender.hpp"), HERE / "plain_cuda.hpp")
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in (source, *headers))).hexdigest()
    module = cache / f"{name}-{version}-{digest[:12]}.so"
    if not module.exists():
        print(f"Building the module for {name}", file=sys.stderr)
        unfinished = module.with_suffix(f".{os.getpid()}")
        # nvcc is here only because it knows where CUDA's headers and libraries are.
        common = ["-std=c++20", "-O2", "-DNDEBUG", "-Xcompiler=-fPIC", "-shared", f"-I{HERE}"]
        execute(["nvcc", *common, source, *flags, "-o", unfinished])
        unfinished.replace(module)
    return module


def library_path(*folders: Path) -> dict[str, str]:
    """A module holds no path, so that it can be built on another machine."""
    return {"LD_LIBRARY_PATH": ":".join(filter(None, (*map(str, folders), os.environ.get("LD_LIBRARY_PATH"))))}


def pytorch_contenders(prefix: Path, cache: Path) -> list[Contender]:
    torch = package_folder("torch")
    # The module uses PyTorch's own CUDA runtime.
    flags = ["-isystem", f"{torch}/include", "--cudart=none", f"-L{torch}/lib", "-lc10_cuda", "-lc10"]
    module = f"--contender={build_module('pytorch', importlib.metadata.version('torch'), flags, cache)}"
    variables = library_path(torch / "lib")
    return [
        Contender(UNDER_PYTORCH, [module, f"--variant={prefix}/lib/libtidemark_torch.so"], variables),
        Contender(PYTORCH, [module], variables),
        Contender(EXPANDABLE, [module], variables | {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}),
    ]


def rmm_version() -> str:
    return (package_folder("librmm") / "VERSION").read_text().strip()


def rmm_contenders(cache: Path) -> list[Contender]:
    rmm, logger = package_folder("librmm"), package_folder("rapids_logger")
    # RMM's own CCCL must come before the toolkit's.
    flags = [f"-I{folder}" for folder in (rmm / "include/rapids", rmm / "include", logger / "include")]
    module = f"--contender={build_module('rmm', rmm_version(), [*flags, f'-L{rmm}/lib64', '-lrmm'], cache)}"
    variables = library_path(rmm / "lib64", logger / "lib64")
    return [
        Contender(RMM_POOL, [module, "--variant=pool"], variables),
        Contender(RMM_ARENA, [module, "--variant=arena"], variables),
    ]
