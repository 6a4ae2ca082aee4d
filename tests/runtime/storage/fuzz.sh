#!/usr/bin/env bash
# Fuzzes the reader of records with libFuzzer, in the toolchain: fuzz.sh BUILD_FOLDER [LIBFUZZER_OPTIONS]
# Only the code that parses is compiled again, with instrumentation. The rest comes from the finished build.
set -euo pipefail
cd "$(dirname "$0")/../../.."

build=$(realpath "${1:?usage: $0 BUILD_FOLDER [LIBFUZZER_OPTIONS]}")
mkdir -p "$build/fuzz/corpus"

clang++-22 -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -DFMT_HEADER_ONLY \
  -Iprofiler/{include,internal} -Iruntime/include -Iruntime/src -Itests -isystem "$build/include" -isystem "$CONDA_PREFIX/include" \
  tests/runtime/storage/fuzz_target.cpp runtime/src/storage/{encoding,record_reader,string_buffer}.cpp \
  -L"$build/lib" -L"$CONDA_PREFIX/lib" -Wl,-rpath,"$build/lib:$CONDA_PREFIX/lib",-rpath-link,"$CONDA_PREFIX/lib" \
  -ltidemark_runtime -ltidemark_profiler -lz -o "$build/fuzz/fuzz_records"

"$build/fuzz/fuzz_records" -artifact_prefix="$build/fuzz/" "${@:2}" "$build/fuzz/corpus" tests/runtime/storage/samples
