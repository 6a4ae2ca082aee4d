# What the scripts of ./run share. They work in its temporary folder, which has the repository in source/.

export TIDEMARK_DEVICE=host TIDEMARK_HOST_CAPACITY=1GiB
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

fail() {
  cat log
  echo "FAILED: $*" >&2
  exit 1
}
# Each runs a command, and keeps its output in the log for `says` to look at.
passes() { "$@" >log 2>&1 || fail "$*"; }
fails() { if "$@" >log 2>&1; then fail "$* should have failed"; fi; }
says() { tr -s ' \n' ' ' <log | grep --quiet --extended-regexp -- "$1" || fail "the output lacks: $1"; }
is_picture() { [[ $(head --bytes=4 "$1" | tail --bytes=3) == PNG ]] || fail "$1 is no PNG"; }
absent() { [[ -z $(find "$@") ]] || fail "there is $(find "$@")"; }

configure() {
  cmake -S source/examples/consumer -B "$1" -DCMAKE_CXX_COMPILER=/usr/bin/g++ \
    -DCMAKE_PROJECT_consumer_INCLUDE="$PWD/source/tests/e2e/consumers/strict_parent.cmake" "${@:2}"
}
