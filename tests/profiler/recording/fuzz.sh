#!/usr/bin/env bash
# Fuzzes the decoder, the heap model and the history with libFuzzer, in the toolchain:
#   fuzz.sh BUILD_FOLDER [LIBFUZZER_OPTIONS]
set -euo pipefail
cd "$(dirname "$0")/../../.."

out=$(realpath "${1:?usage: $0 BUILD_FOLDER [LIBFUZZER_OPTIONS]}")/fuzz
mkdir -p "$out/recordings"

# One unit, with instrumentation, of all that lies between the bytes and the answers.
printf '#include "%s"\n' tests/profiler/recording/{fuzz_target,streams}.cpp profiler/src/{format,model}/*.cpp \
  profiler/analysis/reader/{*_track,*tracks,chunk_log,history,ingester,label_shares,memory_cost,player,site}.cpp |
  clang++-22 -x c++ - -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -DFMT_HEADER_ONLY -D_GLIBCXX_ASSERTIONS -I. -Iprofiler -Iprofiler/{include,internal,src} -Itests \
    -isystem "$CONDA_PREFIX/include" -L"$out/../lib" -L"$CONDA_PREFIX/lib" -ltidemark_profiler -lz -lzstd \
    -Wl,-rpath,"$out/../lib:$CONDA_PREFIX/lib",-rpath-link,"$CONDA_PREFIX/lib" -o "$out/fuzz_recordings"

"$out/fuzz_recordings" -artifact_prefix="$out/" "${@:2}" "$out/recordings" tests/profiler/recording/samples
