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


def versions_of_exports(library):
    options = "--dynamic", "--defined-only", "--extern-only", "--demangle", "--format=just-symbols"
    lines = tool("nm", *options, library).splitlines()
    # Each version is a symbol too.
    return dict(line.partition("@@")[::2] for line in lines if not line.startswith("TIDEMARK_"))


def exports(library):
    return list(versions_of_exports(library))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_library_keeps_the_soname_of_the_first_release(prefix, layer):
    library = (prefix / f"lib/libtidemark_{layer}.so").resolve()
    assert re.fullmatch(rf"libtidemark_{layer}\.so\.\d+\.\d+\.\d+", library.name)
    assert f"soname: [libtidemark_{layer}.so.0]" in tool("readelf", "--dynamic", library)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_library_exports_only_its_api(prefix, layer):
    symbols = exports(prefix / f"lib/libtidemark_{layer}.so")
    assert symbols
    assert [symbol for symbol in symbols if not OURS.match(symbol) or PRIVATE.search(symbol)] == []


@pytest.mark.parametrize("layer", LAYERS)
def test_only_cxx_symbols_are_tied_to_the_minor_version(prefix, layer):
    library = (prefix / f"lib/libtidemark_{layer}.so").resolve()
    major, minor, _ = library.name.split(".")[-3:]
    for symbol, version in versions_of_exports(library).items():
        assert version == ("TIDEMARK_C" if symbol.startswith("tidemark_") else f"TIDEMARK_CXX_{major}.{minor}"), symbol


def test_a_module_exports_only_its_entry_points(prefix):
    modules = [path for path in prefix.glob("lib/libtidemark_*.so") if not path.is_symlink()]
    assert modules
    for module in modules:
        entry_point = re.compile(r"tidemark_\w+|InitializeInjection(Nvtx2)?")
        assert [symbol for symbol in exports(module) if not entry_point.fullmatch(symbol)] == [], module.name
