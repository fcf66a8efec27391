# shellcheck shell=bash
# Native libraries, each taken from its maker's own Python wheel. Python is only the download client.

native_dir="${SACCADE_HOME:-${XDG_DATA_HOME:-$HOME/.local/share}/saccade}/native"
torch_wheel=(torch==2.11.0 7aa2f9bbc6d4595ba72138026b2074be1233186150e9292865e04b7a63b8c67a "531 MB")

# fetch_wheel REQUIREMENT SHA256 SIZE WHAT FOLDER: leaves the checked wheel as FOLDER/wheel.zip.
# It is for x86-64, unless wheel_machine names another.
fetch_wheel() {
    local requirement=$1 sha256=$2 size=$3 what=$4 folder=$5
    say "downloading $what ($requirement, $size) with pip"
    # Naming the interpreter and platform selects the same wheel whichever Python is installed.
    python3 -m pip download --quiet --no-deps --no-cache-dir --only-binary=:all: --dest "$folder" \
        --implementation cp --python-version 3.11 \
        "--platform=manylinux"{_2_28,_2_25,2014,_2_27,_2_18,2010}"_${wheel_machine:-x86_64}" \
        "$requirement" || fail "could not download $requirement; check the network and run scripts/setup again"
    mv "$folder"/*.whl "$folder/wheel.zip"
    echo "$sha256  $folder/wheel.zip" | sha256sum --check --status ||
        fail "$requirement does not have the expected checksum; run scripts/setup again"
}

# install_wheel NAME REQUIREMENT SHA256 SIZE WHAT ROOT PATTERN...
# The wheel's folder ROOT, cut down to the PATTERNs and with its licences, becomes $native_dir/NAME. The rename is the
# last step, so an interrupted install leaves nothing that looks complete.
install_wheel() {
    local name=$1 requirement=$2 sha256=$3 size=$4 what=$5 root=$6
    shift 6
    local destination="$native_dir/$name" staging="$native_dir/.staging"
    [[ -d $destination/licences && $(<"$destination/.wheel") == "$sha256" ]] && return
    rm -rf "$staging"
    mkdir -p "$staging" "$(dirname "$destination")"
    fetch_wheel "$requirement" "$sha256" "$size" "$what" "$staging"
    unzip -q "$staging/wheel.zip" "${@/#/$root/}" -d "$staging"
    mkdir "$staging/$root/licences"
    # Status 11 means that a pattern matched nothing.
    unzip -qjoC "$staging/wheel.zip" '*.dist-info/licen*' 'onnxruntime/LICENSE' '*/ThirdPartyNotices.txt' \
        -d "$staging/$root/licences" 2>/dev/null || (($? == 11))
    echo "$sha256" >"$staging/$root/.wheel"
    rm -rf "$destination"
    mv "$staging/$root" "$destination"
    rm -rf "$staging"
}

# install_native_libraries [COMMAND]: the command installs more, under the same lock.
install_native_libraries() {
    mkdir -p "$native_dir"
    # Two checkouts may set up at once.
    exec 9>"$native_dir/.lock"
    flock 9

    install_wheel torch "${torch_wheel[@]}" libtorch \
        torch 'include/*' lib/libtorch.so lib/libtorch_cpu.so lib/libc10.so lib/libgomp.so.1
    # torch-sys checks this file against the version it was written for.
    [[ -f $native_dir/torch/build-version ]] || echo 2.11.0 >"$native_dir/torch/build-version"

    # libtorch_cpu.so needs these two even without a GPU, and looks for them in nvidia/cu13/lib.
    install_wheel cudart nvidia-cuda-runtime==13.0.96 \
        7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548 "2 MB" "a library that libtorch loads" \
        nvidia/cu13/lib libcudart.so.13
    install_wheel cupti nvidia-cuda-cupti==13.0.85 \
        4eb01c08e859bf924d222250d2e8f8b8ff6d3db4721288cf35d14252a4d933c8 "11 MB" "a library that libtorch loads" \
        nvidia/cu13/lib libcupti.so.13
    mkdir -p "$native_dir/nvidia/cu13/lib"
    link_once ../../../cudart/libcudart.so.13 "$native_dir/nvidia/cu13/lib/libcudart.so.13"
    link_once ../../../cupti/libcupti.so.13 "$native_dir/nvidia/cu13/lib/libcupti.so.13"

    install_wheel mujoco mujoco==3.17.0 \
        d66928d86a2d1b601bbaa4dc11db50214d17d5301bb8afd84721313b67ff0874 "26 MB" MuJoCo \
        mujoco libmujoco.so.3.17.0
    link_once libmujoco.so.3.17.0 "$native_dir/mujoco/libmujoco.so"

    install_wheel onnxruntime onnxruntime==1.30.0 \
        fd54b314ea385bcecac69ab431f020ba503e3878dad4ebb645fec5a24b041242 "24 MB" "ONNX Runtime" \
        onnxruntime/capi libonnxruntime.so.1.30.0
    link_once libonnxruntime.so.1.30.0 "$native_dir/onnxruntime/libonnxruntime.so"

    install_wheel rerun rerun-sdk==0.36.3 \
        287059b7154bf3881f5b32035f5772d0556d55a0a894650fb74a2605fb39afbe "163 MB" "the Rerun viewer" \
        rerun_sdk/rerun_cli rerun
    chmod +x "$native_dir/rerun/rerun"

    install_wheel gymnasium gymnasium==1.4.0 \
        1cb947c59e7c72d8eabb2c2274c00cd20948e69f8452a9ef4092223be24fdf0e "0.5 MB" "Gymnasium's models" \
        gymnasium/envs/mujoco/assets '*.xml'

    "$@"
    exec 9>&-
}

# link_once TARGET LINK: an unchanged link keeps its time stamp, so cargo does not rebuild.
link_once() {
    [[ $(readlink "$2" || true) == "$1" ]] || ln -sfn "$1" "$2"
}
