# shellcheck shell=bash
# What scripts/test and .ci/run share. It needs common.sh, system.sh and python.sh.

# `test_cuda` runs these.
test_flags=(--skip cuda_agrees)

set_up_tests() {
    scripts/setup --mpi --bridge
    has_command ffmpeg || install_packages ffmpeg
    install_test_python
    if [[ -n ${SACCADE_PUBLIC_DATA:-} ]]; then
        SACCADE_PUBLIC_DATA=$(realpath -e "$SACCADE_PUBLIC_DATA")
        test_flags+=(--include-ignored)
    else
        say "SACCADE_PUBLIC_DATA is not set, so the comparisons with published data are left out (docs/development.md)"
    fi
}

test_cuda() {
    if [[ -e /dev/nvidiactl ]]; then
        cargo test --release --all-features --locked --workspace -- --ignored cuda_agrees
    else
        say "there is no GPU, so the comparisons of CUDA with the CPU are skipped"
    fi
}

# cargo_test CARGO_FLAG...: the test programs get `test_flags`.
cargo_test() {
    cargo test --release --all-features --locked --no-fail-fast "$@" -- "${test_flags[@]}"
}
