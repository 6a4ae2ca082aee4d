"""The shared libraries are versioned, and export only their own API."""

import re
import subprocess

import pytest

LAYERS = ["profiler", "runtime", "ops"]
# What is in the namespace, and not what only mentions it, as std::vector<tidemark::Label> does.
OURS = re.compile(r"tidemark_\w+$|((vtable|typeinfo|typeinfo name|TLS init function) for )?tidemark::[\w:]+(\W|$)")
# Parts of a public class that only its source file knows, and the standard library's templates that return ours.
PRIVATE = re.compile(r"^[^(]*(::State\b| std::)|\{lambda|\(anonymous")


def tool(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exports(library):
    return tool("nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library).splitlines()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_library_has_its_major_version_in_its_soname(prefix, layer):
    library = (prefix / f"lib/libtidemark_{layer}.so").resolve()
    assert re.fullmatch(rf"libtidemark_{layer}\.so\.\d+\.\d+\.\d+", library.name)
    assert f"soname: [{library.name.rsplit('.', 2)[0]}]" in tool("readelf", "--dynamic", library)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_library_exports_only_its_api(prefix, layer):
    symbols = exports(prefix / f"lib/libtidemark_{layer}.so")
    assert symbols
    assert [symbol for symbol in symbols if not OURS.match(symbol) or PRIVATE.search(symbol)] == []


def test_a_module_exports_only_its_entry_points(prefix):
    modules = [path for path in prefix.glob("lib/libtidemark_*.so") if not path.is_symlink()]
    assert modules
    for module in modules:
        entry_point = re.compile(r"tidemark_\w+|InitializeInjection(Nvtx2)?")
        assert [symbol for symbol in exports(module) if not entry_point.fullmatch(symbol)] == [], module.name
