#!/usr/bin/env bash
# Tests and times enq on this machine's GPU. It needs no Rust toolchain.
#
# usage: run.sh [STEP[:FILTER]...]
#   devices   enq devices
#   check     enq check [FILTER], on each path
#   hip       enq check --device hip [FILTER], on each path, with HIP's calls forwarded to CUDA
#   solve     enq solve, on each matrix in $ENQ_TEST_DATA/matrices whose name has FILTER
#   netlib    netlib's programs in $ENQ_TEST_NETLIB whose names have FILTER, as native commands and host tasks
#   dnn       benchdnn's lists for CI in $ENQ_TEST_DATA/benchdnn
#   kernels   the example kernels, or the one named FILTER
#   tests     the GPU tests whose names have FILTER
#   examples  the programs that use enq beside other libraries
#   lc0       enq-lc0's tests on a device, with the networks in $ENQ_TEST_DATA/lc0
#   bench     enq-bench run [FILTER]
#   lc0bench  enq-lc0 bench [FILTER], on maia-1900
#   peers     JAX and PyTorch beside enq on whole programs, and PyTorch and CuPy on small calls
#   sanitize  enq check [FILTER] under each tool of compute-sanitizer, after a planted fault
#   soak      enq check --soak, for FILTER seconds (180)
# By default, all but the last two. A failure does not stop the run, and makes the exit status 1.
#
# ENQ_DEVICE names the device (default: cuda), and ENQ_STEP_SECONDS limits each command (180).
set -uo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
[[ -e $here/enq ]] || tar -xJf "$here/programs.tar.xz" -C "$here" || exit
# Named, so that a GPU that does not open is a failure and not a run on the CPU.
export ENQ_DEVICE=${ENQ_DEVICE:-cuda}
scratch=$(mktemp -d) || exit
log=$scratch/log
trap 'rm -rf "$scratch"' EXIT
summary=() passed=0 failed=0 skipped=0

# run NAME JUDGE COMMAND...: JUDGE gets the command's status, and finds its output in $log.
run() {
    local name=$1 judge=$2 start=$SECONDS status verdict
    shift 2
    echo "== $name"
    timeout --kill-after=5 "${ENQ_STEP_SECONDS:-180}" "$@" </dev/null 2>&1 | tee "$log"
    status=${PIPESTATUS[0]}
    if "$judge" "$status"; then
        verdict=ok passed=$((passed + 1))
    else
        verdict=FAILED failed=$((failed + 1))
        case $status in
            124 | 137) name+=" (timed out)" ;;
            *) name+=" (exit status $status)" ;;
        esac
    fi
    summary+=("$(printf '%-7s %4d s  %s' "$verdict" $((SECONDS - start)) "$name")")
}

skip() {
    summary+=("skipped         $1")
    skipped=$((skipped + 1))
}

succeeds() { [[ $1 == 0 ]]; }

names_a_pivot() { [[ $1 == 1 ]] && grep -qi pivot "$log"; }

# A test may miss only the other vendor's GPU.
found_the_gpu() {
    local other=hip
    [[ $ENQ_DEVICE == hip* ]] && other=cuda
    succeeds "$1" && [[ $ENQ_DEVICE == cpu || -z $(grep 'skipped: ' "$log" | grep -vi "no GPU: .*$other") ]]
}

found_a_fault() { [[ $1 == 66 ]]; }

is_accurate() {
    local error
    error=$(tr -d ' \n' <"$log" | sed -nE 's/.*"backward_error":([0-9][-+.0-9eE]*).*/\1/p')
    succeeds "$1" && [[ $error ]] && LC_ALL=C awk -v e="$error" 'BEGIN { exit !(e + 0 < 1e-13) }'
}

step_devices() { run devices succeeds "$here/enq" devices; }

step_check() {
    for path in native host-task batch; do
        run "check --path $path" succeeds "$here/enq" check --path "$path" "$@"
    done
}

step_hip() {
    # Links, so that the loader takes them for one library, with one state.
    mkdir -p "$scratch/rocm/lib"
    for name in amdhip64 hiprtc amd_comgr hipblas hipfft hipsolver rocsolver; do
        ln -sf "$here/libenq_forwarder.so" "$scratch/rocm/lib/lib$name.so"
    done
    for path in native host-task batch; do
        run "hip --path $path" succeeds env ROCM_PATH="$scratch/rocm" ENQ_CACHE_DIR="$scratch/cache" \
            ENQ_FORWARD_TO=cuda "$here/enq" check --device hip --path "$path" "$@"
    done
}

step_solve() {
    if [[ -z ${ENQ_TEST_DATA:-} ]]; then
        skip "solve: no data: ENQ_TEST_DATA is not set"
        return
    fi
    # A pattern that matches nothing stays as it is, and fails as a missing file.
    for matrix in "$ENQ_TEST_DATA"/matrices/*"${1:-}"*.mtx; do
        local judge=is_accurate
        [[ $matrix == */Ragusa16.mtx ]] && judge=names_a_pivot
        run "solve ${matrix##*/}" "$judge" "$here/enq" solve "$matrix" --json
    done
}

step_netlib() {
    if [[ -z ${ENQ_TEST_NETLIB:-} ]]; then
        skip "netlib: no package: ENQ_TEST_NETLIB is not set"
        return
    fi
    for path in native host-task; do
        run "netlib --path $path" succeeds "$here/netlib" --path "$path" "$@"
    done
}

step_dnn() {
    if [[ ! -d ${ENQ_TEST_DATA:-}/benchdnn ]]; then
        skip "dnn: no data: ENQ_TEST_DATA does not name a folder with benchdnn/"
        return
    fi
    for driver in eltwise bnorm; do
        run "dnn --$driver" succeeds "$here/enq-bench" dnn "--$driver" "--batch=test_${driver}_ci" --json
    done
}

step_kernels() { run kernels succeeds "$here/kernels" "$@"; }

step_tests() {
    for test in "$here"/tests/*; do
        [[ $test == *-lc0 ]] && continue
        run "test ${test##*/}" found_the_gpu "$test" --nocapture "$@"
    done
}

step_examples() {
    # cudarc does not look for the only name that NCCL's wheel has.
    local nccl
    nccl=$(python3 -c 'import nvidia.nccl as n; print(n.__path__[0])' 2>/dev/null)/lib/libnccl.so.2
    [[ -e $nccl ]] && ln -sf "$nccl" "$scratch/libnccl.so"
    for name in with-cudarc own-bindings triangles with-tokio ranks; do
        if [[ -e $here/$name ]]; then
            run "$name" succeeds env LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$scratch" "$here/$name"
        else
            skip "$name: no package: it was not linked"
        fi
    done
}

has_networks() {
    [[ -d ${ENQ_TEST_DATA:-}/lc0 ]] && return
    skip "$1: no data: ENQ_TEST_DATA does not name a folder with lc0/"
    false
}

step_lc0() {
    has_networks lc0 || return
    run lc0 found_the_gpu "$here/tests/enq-lc0-lc0" --nocapture --include-ignored "device::${1:-}"
}

step_bench() { run bench succeeds "$here/enq-bench" run "$@"; }

step_lc0bench() {
    has_networks lc0bench || return
    run lc0bench succeeds "$here/enq-lc0" bench --weights "$ENQ_TEST_DATA/lc0/maia-1900.pb.gz" "$@"
}

step_peers() { run peers succeeds python3 "$here/peers.py" --enq-bench "$here/enq-bench"; }

step_sanitize() {
    for pair in memcheck:read-of-freed-memory racecheck:race-in-local-memory initcheck:read-of-unwritten-memory; do
        # Many cases provoke errors of the driver on purpose. A million batches would take hours.
        local options=(--tool "${pair%:*}" --error-exitcode 66 --report-api-errors no) skips=(--skip ever-changing)
        if [[ $pair == racecheck:* ]]; then
            # It reports nothing of a launch that was awaited only through an event, unless launches block.
            # The vendors' kernels have their local memory to themselves, and the largest launches take minutes.
            options+=(--force-blocking-launches --kernel-name-exclude 'regex=^(_Z|sm[0-9]|nvjet|ampere)')
            skips+=(--skip 32-bits --skip stress/a-buffer-past --skip far-more-groups)
        fi
        local check=(env ENQ_CHECK_SLOWDOWN=50 ENQ_CHECK_SERIAL=1 compute-sanitizer "${options[@]}"
            "$here/enq" check --timeout 3600 "${skips[@]}")
        run "${pair%:*} finds a ${pair#*:}" found_a_fault "${check[@]}" "planted/${pair#*:}"
        run "${pair%:*}" succeeds "${check[@]}" "$@"
    done
}

step_soak() {
    local seconds=${1:-180}
    ENQ_STEP_SECONDS=$((seconds + 60)) run soak succeeds "$here/enq" check --soak "$seconds"
}

(($#)) || set -- devices check hip solve netlib dnn kernels tests examples lc0 bench lc0bench peers
for step in "$@"; do
    if ! declare -F "step_${step%%:*}" >/dev/null; then
        sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}" >&2
        exit 2
    fi
done
for step in "$@"; do
    case $step in
        *:*) "step_${step%%:*}" "${step#*:}" ;;
        *) "step_$step" ;;
    esac
done

printf '%s\n' "== summary, on $ENQ_DEVICE" "${summary[@]}"
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
