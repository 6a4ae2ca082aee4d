#!/usr/bin/env bash
# Makes dist/tidemark-VERSION.tar.xz from a finished build. It unpacks anywhere and holds the tests and benchmarks too.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${1:-build}
name=tidemark-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
root=$staging/$name

cmake --install "$build" --prefix "$root" --strip >/dev/null
# These keep their symbols, by which the tests of stacks know their frames.
cmake --install "$build" --prefix "$root" --component checks >/dev/null
install -D cmake/run-tests.sh "$root/libexec/tidemark/run-tests"

binaries() {
  find "$root" -type f | while read -r file; do
    if cmp --silent --bytes=4 "$file" <(printf '\177ELF'); then echo "$file"; fi
  done
}

if [[ -e $root/bin/tidemark-view ]]; then
  # The toolchain's ImGui needs its SDL2, which opens SDL3 as it loads. This lets ldd see that.
  patchelf --add-needed libSDL3.so.0 "$root/bin/tidemark-view"
  # A package's licence is not installed, but stays where the package was unpacked.
  for package in font-ttf-dejavu-sans-mono font-ttf-ubuntu glfw imgui implot; do
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\([^"]*\)".*/\1/p' "$CONDA_PREFIX/conda-meta/$package"-[0-9]*.json)
    cp --recursive "$unpacked/info/licenses" "$root/share/doc/tidemark/$package"
  done
fi

# The toolchain's libraries come along, apart from NVIDIA's and the C++ runtime. A process has one libstdc++ only, and
# the machine's is the one that PyTorch, or anything else loaded beside us, was installed to work with.
binaries | xargs -d '\n' ldd |
  sed -n 's/.* => \(.*\) (0x.*/\1/p' |
  grep -F "$CONDA_PREFIX/" |
  grep -Ev '/lib(stdc\+\+|gcc_s|cuda|cublas|cudnn|cupti|cusolver|cusparse|nv)[^/]*$' |
  xargs -d '\n' realpath --no-symlinks |
  sort -u |
  xargs -d '\n' cp --dereference --target-directory="$root/lib"

# The tools are processes of their own, and cpptrace needs a newer C++ runtime than Debian 12 has.
install -D --target-directory="$root/lib/tools" "$CONDA_PREFIX"/lib/{libstdc++.so.6,libgcc_s.so.1}
"${STRIP:-strip}" --strip-unneeded "$root"/lib/tools/*

# The toolchain writes its own absolute path into everything that it links.
binaries | grep -v /lib/tools/ | while read -r file; do
  lib=\$ORIGIN/$(realpath --relative-to="$(dirname "$file")" "$root/lib")
  path=\$ORIGIN:$lib
  if [[ $(patchelf --print-needed "$file") == *libcpptrace* ]]; then path=$lib/tools:$path; fi
  patchelf --set-rpath "$path" "$file"
done

mkdir -p dist
tar --create --directory="$staging" --owner=0 --group=0 --sort=name "$name" | xz -2 --threads=0 >"dist/$name.tar.xz"
echo "dist/$name.tar.xz"
