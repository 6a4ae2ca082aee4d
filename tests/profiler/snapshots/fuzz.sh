#!/usr/bin/env bash
# Fuzzes the import and the export of PyTorch's snapshots with libFuzzer, in the toolchain:
#   fuzz.sh BUILD_FOLDER [LIBFUZZER_OPTIONS]
set -euo pipefail
cd "$(dirname "$0")/../../.."

out=$(realpath "${1:?usage: $0 BUILD_FOLDER [LIBFUZZER_OPTIONS]}")/fuzz
mkdir -p "$out/snapshots"

# The rest of the reader is the build's own, and has its own fuzzer.
printf '#include "%s"\n' tests/profiler/snapshots/fuzz_target.cpp profiler/analysis/reader/snapshot/*.cpp \
  profiler/analysis/report/{device_trace,export_snapshot,pickler}.cpp |
  clang++-22 -x c++ - -x none -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -DFMT_HEADER_ONLY -D_GLIBCXX_ASSERTIONS -I. -Iprofiler -Iprofiler/{include,internal,src} -Itests \
    -isystem "$CONDA_PREFIX/include" "$out/../profiler/analysis/libtidemark_reading.a" "$out/../libtidemark_fmt.a" \
    -L"$out/../lib" -L"$CONDA_PREFIX/lib" -ltidemark_profiler -lcpptrace \
    -Wl,-rpath,"$out/../lib:$CONDA_PREFIX/lib",-rpath-link,"$CONDA_PREFIX/lib" -o "$out/fuzz_snapshots"

"$out/fuzz_snapshots" -artifact_prefix="$out/" "${@:2}" "$out/snapshots" tests/profiler/snapshots/samples
