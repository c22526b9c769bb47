#!/usr/bin/env bash
# The one script. Each command first installs what it lacks (tools/setup.sh).
set -euo pipefail
CALLER=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")"
source tools/setup.sh

usage() {
  cat <<'END'
usage: ./x COMMAND [ARGUMENTS]

  dev           build the wasm, then serve the page and reload it on change (arguments go to Vite)
  build         build the npm package in pkg/ and the site in www/dist/
  serve         serve www/dist/ with the headers of netlify.toml
  test [PART]   run every linter and test, or only these parts: lint, rust, wasm, web
  fmt           format all code
  conform ...   score the command against llc-22 (tests/conformance/README.md)
  agreement     score it on both GPU families, and rewrite the table in docs/conformance.md
  sim TOOL ...  check the simulator on the same corpus: libclc, kernels or sweep (docs/simulator.md, docs/blame.md)
  bench ...     time the command, the wasm and the page beside llc-22 (docs/performance.md)
  isa ...       regenerate crate/isa/data from LLVM 22
  encodings ... regenerate crate/isa/data/encoding, or check the encoder against LLVM 22
  examples      regenerate the example kernels and log from their C sources, with LLVM 22
  setup         install the tools that dev, build and test need
END
}

# Runs a command with the Rust that has the wasm target. Its own target folder keeps two Rust
# versions from rebuilding each other's build scripts.
for_wasm() {
  # Panic messages would otherwise name the builder's home folder and registry.
  local remap= folder
  for folder in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    remap+="--remap-path-prefix=$folder=crates"$'\x1f'
  done
  # wasm-bindgen reads that section, which stripping the names would take too.
  local flags="${remap}-Clink-arg=--keep-section=target_features"$'\x1f'-Ctarget-feature=+simd128
  PATH="$WASM_PATH$PATH" CARGO_TARGET_DIR="$PWD/target/wasm" CARGO_ENCODED_RUSTFLAGS="$flags" "$@"
}

# build_wasm PROFILE
build_wasm() {
  need_wasm
  need_node
  say "building the wasm module ($1)"
  cargo fetch --quiet --locked
  local profile=(--profile "$1")
  [ "$1" != dev ] || profile=(--dev)
  for_wasm wasm-pack --log-level error build crate/wasm --target web --mode no-install --no-pack \
    --out-dir ../../pkg/wasm --out-name wavemir "${profile[@]}" -- --locked
  # wasm-pack's ignore file would keep the module out of the npm tarball.
  rm -f pkg/wasm/.gitignore
  cp LICENSE pkg/
}

build_site() {
  build_wasm "${WASM_PROFILE:-wasm}"
  say "building the site"
  vite build www --logLevel warn
}

build_command() {
  need_rust
  cargo build --release --locked --quiet
}

test_lint() {
  need_rust_linters
  need_node
  need_python_linters
  say "linting"
  cargo fmt --all --check
  biome ci --colors=off --error-on-warnings .
  "$PYTHON_BIN/ruff" check --quiet .
  "$PYTHON_BIN/ruff" format --quiet --check .
  # Each folder of tools is a program of its own, and two may have a module of the same name.
  local folder
  for folder in $(find tools -name '*.py' -exec dirname {} + | sort -u); do
    # tools/simulator uses the conformance corpus. A module of the folder itself comes first.
    MYPYPATH="$folder:$([ "$folder" != tools/simulator ] || echo tests/conformance)" "$PYTHON_BIN/mypy" "$folder"
  done
  cargo clippy --workspace --all-targets --locked --quiet -- -D warnings
}

test_rust() {
  need_rust
  say "testing the crates"
  cargo test --locked --quiet
}

test_wasm() {
  need_wasm
  need_browser
  say "testing the wasm API in Chromium"
  WASM_BINDGEN_TEST_TIMEOUT=300 for_wasm wasm-pack --log-level error test --headless --chrome \
    --mode no-install crate/wasm --locked --test api
}

test_web() {
  need_browser
  need_firefox
  build_site
  say "testing the site and the package"
  tsc --project www
  # The tests compare the wasm with the command. After test_rust, this builds nothing.
  cargo test --locked --quiet --no-run
  playwright test --config tests/browser
  node tools/site/check-size.mjs
}

run_tests() {
  local parts=("$@") part start
  [ $# -gt 0 ] || parts=(lint rust wasm web)
  for part in "${parts[@]}"; do
    declare -F "test_$part" >/dev/null || fail "no test part '$part': choose from lint, rust, wasm, web"
  done
  for part in "${parts[@]}"; do
    start=$SECONDS
    "test_$part"
    say "$part passed in $((SECONDS - start)) s"
  done
}

command=${1:-help}
shift || true
case $command in
dev)
  build_wasm "${WASM_PROFILE:-wasm-dev}"
  exec vite www "$@"
  ;;
build) build_site ;;
serve)
  need_node
  exec vite preview www "$@"
  ;;
test) run_tests "$@" ;;
fmt)
  need_rust_linters
  need_node
  need_python_linters
  cargo fmt --all
  biome check --write .
  "$PYTHON_BIN/ruff" format --quiet .
  ;;
conform)
  need_python
  build_command
  root=$PWD
  cd "$CALLER"
  exec python3 "$root/tests/conformance/conform" --bin "$root/target/release/wavemir" "$@"
  ;;
agreement)
  need_python
  build_command
  exec python3 -B tools/agreement/generate.py "$@"
  ;;
sim)
  need_python
  build_command
  tool=${1:-libclc}
  [ $# -eq 0 ] || shift
  PYTHONPATH=tests/conformance exec python3 -B "tools/simulator/$tool.py" "$@"
  ;;
bench)
  need_python
  build_command
  if [[ "$*" != *--only* || "$*" =~ --only[\ =](wasm|page) ]]; then
    need_browser
    build_site
  fi
  exec python3 -B tools/bench/bench.py "$@"
  ;;
isa)
  need_python
  exec python3 tools/isa/generate.py "$@"
  ;;
encodings)
  need_python
  PYTHONPATH=tools/isa exec python3 tools/encodings/main.py "$@"
  ;;
examples)
  need_python
  exec python3 tools/examples/generate.py "$@"
  ;;
setup)
  need_rust_linters
  need_wasm
  need_node
  need_python_linters
  need_browser
  need_firefox
  ;;
help | -h | --help) usage ;;
*)
  usage >&2
  exit 2
  ;;
esac
