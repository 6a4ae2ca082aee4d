#!/usr/bin/env bash
# Runs every test program beside this script, as a package has no CTest. Arguments go to GoogleTest.
set -uo pipefail

log=$(mktemp)
trap 'rm -f "$log"' EXIT

# The number in one of GoogleTest's closing lines, such as "[  PASSED  ] 12 tests."
count() { awk -v verdict="$1" '$1 == "[" && $2 == verdict && $5 ~ /^tests?[.,]$/ { n = $4 } END { print n + 0 }' "$log"; }

passed=0 failed=0 skipped=0
for program in "$(dirname "$0")"/*_test; do
  echo "== ${program##*/}"
  "$program" --gtest_brief=1 --gtest_color=no "$@" 2>&1 | tee "$log"
  status=$?
  failures=$(grep -c '^\[  FAILED  \] .* ([0-9]* ms)$' "$log")
  if ((status != 0 && failures == 0)); then
    echo "${program##*/} ended with status $status"
    failures=1
  fi
  ((passed += $(count PASSED), skipped += $(count SKIPPED), failed += failures))
done

echo "== pytest"
python3 -m pytest -q "$(dirname "$0")/pytest" 2>&1 | tee "$log"
status=$?
summary() { tail -n 1 "$log" | grep -oP "\d+(?= $1)" || echo 0; }
failures=$(($(summary failed) + $(summary error)))
((passed += $(summary passed), skipped += $(summary skipped), failed += status != 0 && failures == 0 ? 1 : failures))

echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0 && passed > 0))
