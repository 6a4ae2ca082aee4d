"""Gathers the licence texts of the toolchain's packages that some files came from."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# The system's own headers, which describe the machine's libraries and are not passed on.
SYSTEM = ("sysroot_", "kernel-headers_", "gcc_impl_", "libgcc-devel_", "libstdcxx-devel_")
# Licences that are to be had only at the top of a header.
IN_A_HEADER = {"utfcpp": "include/utf8.h"}
# GCC's packages hold only their exception to the GPL. The standard texts come from packages that have a copy.
STANDARD_TEXTS = {"GPL-3.0.txt": ("patchelf", "COPYING"), "LGPL-2.1.txt": ("libiconv", "COPYING.LIB")}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    license: str
    files: frozenset[str]
    info: Path  # not installed, but kept where the package was unpacked

    @classmethod
    def read(cls, record: Path) -> "Package":
        fields = json.loads(record.read_bytes())
        info = Path(fields["extracted_package_dir"], "info")
        return cls(fields["name"], fields["version"], fields.get("license", ""), frozenset(fields["files"]), info)

    def home(self) -> str:
        return str(json.loads((self.info / "about.json").read_bytes()).get("home", ""))


def copy_texts(package: Package, folder: Path, toolchain: Path, packages: dict[str, Package]) -> None:
    if not package.info.is_dir():
        raise SystemExit(f"{package.name}'s licence has left pixi's cache: delete .pixi/envs, and it is fetched again")
    folder.mkdir(parents=True)
    if (package.info / "licenses").is_dir():
        shutil.copytree(package.info / "licenses", folder, dirs_exist_ok=True)
    for file in package.files:
        if file.startswith("share/licenses/"):
            shutil.copy(toolchain / file, folder)
    if header := IN_A_HEADER.get(package.name):
        notice, end, _ = (toolchain / header).read_bytes().partition(b"*/\n")
        (folder / f"{Path(header).stem}.txt").write_bytes(notice + end)
    if "GCC-exception" in package.license:
        for name, (holder, file) in STANDARD_TEXTS.items():
            shutil.copy(packages[holder].info / "licenses" / file, folder / name)
    if not any(folder.iterdir()):
        raise SystemExit(f"{package.name} comes with no licence text: say in {__file__} where there is one")


def write_licenses(folder: Path, toolchain: Path, files: Iterable[Path]) -> None:
    """Makes `folder`, with a folder for each package that owns one of `files`, and an index."""
    toolchain = toolchain.resolve()
    paths = {file.resolve() for file in files}
    used = {str(path.relative_to(toolchain)) for path in paths if path.is_relative_to(toolchain)}
    packages = {package.name: package for package in map(Package.read, toolchain.glob("conda-meta/*.json"))}

    index = ["Other people's software that is bundled here or compiled in. The source is at each address.\n"]
    for name, package in sorted(packages.items()):
        if package.files & used and not name.startswith(SYSTEM):
            copy_texts(package, folder / name, toolchain, packages)
            index.append(f"{name} {package.version}\n  {package.license}\n  {package.home()}")
    (folder / "README").write_text("\n".join(index) + "\n", encoding="utf-8")
