#!/usr/bin/env bash
# The checks of ./run, which starts this in its folder and in a mount namespace of its own, with the folders to hide.
set -euo pipefail
source "$(dirname "$0")/helpers.sh"

for folder in "$@"; do mount --types tmpfs --read-only hidden "$folder"; done

package="$PWD/the package"
tidemark=$package/bin/tidemark

# The example's own allocator is in the metrics, and in what the package's tools make of its recording.
check_own_allocator() {
  passes env TIDEMARK_RECORD=slots.tidemark "$1/own_allocator"
  says 'tidemark_memory_bytes\{[^}]*state="requested"[^}]*\} 2097152 '
  passes "$tidemark" report slots.tidemark
  says 'leak 2\.00 MiB pageable never freed own_allocator\.cpp:[0-9]+ history step'
  passes readelf --dynamic "$1/own_allocator"
  if grep --quiet libtidemark_runtime log; then fail "the profiler brought the runtime along"; fi
}

echo "The package runs"
passes "$tidemark" demo --steps 5 --record demo.tidemark
says host:0
passes "$tidemark" report demo.tidemark
says host:0
passes "$tidemark" view demo.tidemark --screenshot demo.png
is_picture demo.png
for library in cli11 cpptrace fmt font-ttf-ubuntu imgui libopenblas libstdcxx prometheus-cpp utfcpp zstd; do
  [[ -n $(find "$package/share/doc/tidemark/licenses/$library" -type f -size +0) ]] || fail "no licence for $library"
done

echo "find_package, with none of Tidemark's dependencies"
passes configure found -DCMAKE_PREFIX_PATH="$package"
passes cmake --build found
check_own_allocator found
passes "$tidemark" view slots.tidemark --screenshot slots.png
is_picture slots.png
passes found/two_streams
passes found/planted_faults
if [[ -e found/memory_resource ]]; then
  passes found/memory_resource
else
  echo "  (not tidemark/cccl.hpp, as this machine has no CUDA 13 of its own)"
fi
# Every header, bar those that speak another library's types, needs only the others.
find "$package/include" -name '*.hpp' -printf '#include <%P>\n' |
  grep --invert-match --extended-regexp '/(cccl|cuda|dlpack|flatbuffers|thrust)\.hpp' >headers.cpp
passes g++ -std=c++20 -fsyntax-only -I "$package/include" headers.cpp
absent "$package/include" -name recording # only our own tools read it

mkdir asking
ask_for() {
  echo "cmake_minimum_required(VERSION 3.25)
    project(asking LANGUAGES NONE)
    find_package(tidemark $1)" >asking/CMakeLists.txt
  cmake --fresh -S asking -B asking/out -DCMAKE_PREFIX_PATH="$package"
}
passes ask_for "0.1.0 REQUIRED COMPONENTS profiler runtime ops flatbuffers cuda"
fails ask_for "99 REQUIRED"
says 'compatible with requested version "99"'
fails ask_for "REQUIRED COMPONENTS teleport"
says 'has no component "teleport"'

echo "FetchContent, with Debian's packages"
fetch() { configure fetched -DGIT_URL="file://$PWD/source" -DGIT_TAG=main -DTIDEMARK_CUDA=OFF "$@"; }
fails fetch -DCMAKE_DISABLE_FIND_PACKAGE_{fmt,zstd}=ON
says 'Tidemark did not find: fmt 9 or later .*zstd 1.5 or later .*apt-get install libfmt-dev .*libzstd-dev'

passes fetch -DCMAKE_DISABLE_FIND_PACKAGE_{fmt,zstd}=OFF -DCMAKE_PREFIX_PATH="$PWD/debian/usr"
passes cmake --build fetched --target own_allocator
absent fetched -name 'libtidemark_runtime*'
passes cmake --build fetched
export LD_LIBRARY_PATH=$PWD/debian/usr/lib/x86_64-linux-gnu # as they are not where Debian would put them
passes fetched/two_streams
check_own_allocator fetched

absent fetched -path '*/tidemark-build/bin/*' -o -name 'libtidemark_ops*'
passes ctest --test-dir fetched --show-only
says 'Total Tests: 0 '
passes cmake --install fetched --prefix installed
absent installed -type f -not -name CMakeLists.txt
