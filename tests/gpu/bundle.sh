#!/usr/bin/env bash
# bundle.sh ARCHIVE: packs the build, the tests and the reference data for ./dev gpu-check on a host
# that has none of this machine's libraries.
set -euo pipefail
archive=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
build=${AKIN_BUILD_DIR:-build}
data=${AKIN_REFERENCE_DATA:-../shared/data}
MOST_BYTES=$((50 << 20))
# glibc's parts must match the host's loader, and CUDA's its driver.
HOST_LIBRARIES='/lib(c|m|dl|rt|pthread|mvec|resolv|gcc_s|stdc\+\+|cuda|cudart|cublas|cublasLt)\.so'

fail() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

[[ -d $data/sift5k ]] || fail "the parity tests need the reference data: set AKIN_REFERENCE_DATA"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/akin-gpu-check
mkdir -p "$root"/{build,bin,lib}

git ls-files -z --cached --others --exclude-standard -- dev pyproject.toml tests docs/gpu.md |
  xargs -0 cp --parents -t "$root"
cp -rL --no-preserve=mode "$data" "$root/data"
for module in akin-gpu.so emulated-gpu.so; do
  [[ ! -e $build/$module ]] || cp "$build/$module" "$root/build"
done

# Each program gets its libraries from a script of its own, so that Python's keep theirs.
for program in "$build/akin" "$(command -v wrk)"; do
  cp -L "$program" "$root/bin"
  ldd "$program" | awk '$3 ~ /^\// { print $3 }' | grep -Ev "$HOST_LIBRARIES" |
    xargs cp -Lf -t "$root/lib"
  cat >"$root/build/${program##*/}" <<'SCRIPT'
#!/bin/sh
root=$(dirname "$0")/..
LD_LIBRARY_PATH=$root/lib:${CUDA_HOME:-/usr/local/cuda}/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH="$LD_LIBRARY_PATH${BUNDLE_SPARE_LIBRARIES:+:$BUNDLE_SPARE_LIBRARIES}"
exec "$root/bin/${0##*/}" "$@"
SCRIPT
  chmod +x "$root/build/${program##*/}"
done
ln -s ../build/akin-gpu.so "$root/bin/akin-gpu.so"

tar -C "$work" --owner=0 --group=0 -czf "$archive" akin-gpu-check
bytes=$(stat -c %s "$archive")
((bytes < MOST_BYTES)) || fail "$archive is over 50 MiB"
printf '%s: %d MiB\n' "$archive" $((bytes >> 20))
