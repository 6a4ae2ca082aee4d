#!/usr/bin/env bash
# Fuzzes the reader of traces with libFuzzer, in the toolchain: fuzz.sh BUILD_FOLDER [LIBFUZZER_OPTIONS]
set -euo pipefail
cd "$(dirname "$0")/../../.."

out=$(realpath "${1:?usage: $0 BUILD_FOLDER [LIBFUZZER_OPTIONS]}")/fuzz
mkdir -p "$out/traces"

printf '#include "%s"\n' tests/runtime/replay/fuzz_target.cpp runtime/tools/replay/{line_reader,log_reader,trace*}.cpp |
  clang++-22 -x c++ - -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -DFMT_HEADER_ONLY -D_GLIBCXX_ASSERTIONS -I. -Iprofiler/{include,internal} -Iruntime \
    -isystem "$CONDA_PREFIX/include" -L"$out/../lib" -L"$CONDA_PREFIX/lib" -ltidemark_profiler -lzstd \
    -Wl,-rpath,"$out/../lib:$CONDA_PREFIX/lib",-rpath-link,"$CONDA_PREFIX/lib" -o "$out/fuzz_traces"

"$out/fuzz_traces" -artifact_prefix="$out/" "${@:2}" "$out/traces" tests/runtime/replay/samples
