#!/usr/bin/env bash
# run.sh [TARGET|all] [SECONDS]: libFuzzer with AddressSanitizer and UBSan, for SECONDS a target.
# What it learns stays in build-fuzz/corpus, and an input that fails goes to build-fuzz/failures.
set -euo pipefail
cd "$(dirname "$0")/../.."

seeds=tests/fuzz/corpus
build='build-fuzz'
seconds=${2:-120}
mapfile -t targets < <(ls "$seeds")
if [[ ${1:-all} != all ]]; then
  [[ -d $seeds/$1 ]] || { echo "no target $1; there are: ${targets[*]}" >&2 && exit 2; }
  targets=("$1")
fi

# Clang, unlike GCC, does not define the macro that gives each of a task's allocations its own page.
cmake -S . -B $build -DCMAKE_C_COMPILER=clang -DAKIN_GPU=OFF -DAKIN_FUZZ=ON \
  -DCMAKE_C_FLAGS=-D__SANITIZE_ADDRESS__ \
  -DAKIN_SANITIZE=address,undefined,float-cast-overflow,fuzzer-no-link >/dev/null
cmake --build $build --target akin-fuzz --parallel "$(nproc)" >/dev/null

# A failing run cannot tidy up after itself. In memory, a snapshot's syncs cost nothing.
scratch=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
trap 'rm -rf "$scratch"' EXIT

failed=()
for target in "${targets[@]}"; do
  mkdir -p "$build/corpus/$target" $build/failures
  log=$build/$target.log
  if AKIN_FUZZ_TARGET=$target TMPDIR=$scratch $build/akin-fuzz -max_total_time="$seconds" \
    -max_len=4096 -timeout=30 -artifact_prefix="$build/failures/$target-" \
    "$build/corpus/$target" "$seeds/$target" 2>"$log"; then
    echo "$target: $(tail -n 1 "$log")"
  else
    grep -v '^#[0-9]' "$log" | tail -n 80
    failed+=("$target")
  fi
done
if ((${#failed[@]} > 0)); then
  echo "failed: ${failed[*]}" >&2
  exit 1
fi
