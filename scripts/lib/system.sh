# shellcheck shell=bash
# System packages: installed on Debian and Ubuntu when we may, and named otherwise.

has_command() { command -v "$1" >/dev/null; }

has_library() {
    grep -q "$1" <<<"$(PATH="$PATH:/sbin:/usr/sbin" ldconfig -p)"
}

# install_packages NAME...
install_packages() {
    (($# > 0)) || return 0
    has_command apt-get || fail "install your distribution's equivalent of these Debian packages, then try again: $*"
    local as_root=()
    if ((EUID != 0)); then
        # Without a terminal sudo cannot ask for a password.
        if has_command sudo && { [[ -t 0 ]] || sudo -n true 2>/dev/null; }; then
            as_root=(sudo)
        else
            fail "system packages are missing; as root, run: apt-get install $*"
        fi
    fi
    say "installing system packages: $*"
    "${as_root[@]}" apt-get update -qq || say "the package lists did not update; trying the ones at hand"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2 ||
        fail "could not install: $*"
}

install_system_packages() {
    local missing=() tool
    has_command g++ || missing+=(g++)
    # libjpeg-turbo is built from source, and the V4L2 bindings are generated from the kernel's headers.
    for tool in make cmake nasm; do
        has_command "$tool" || missing+=("$tool")
    done
    has_library 'libclang-[0-9]' || has_library libclang.so || missing+=(libclang-dev)
    has_command unzip || missing+=(unzip)
    python3 -m pip --version >/dev/null 2>&1 || missing+=(python3-pip)
    # MuJoCo's OpenGL renderer draws the twin's camera, with no display.
    has_library libEGL.so.1 || missing+=(libegl1)
    has_library libGL.so.1 || missing+=(libgl1)
    has_library libEGL_mesa.so.0 || has_library libEGL_nvidia.so.0 || missing+=(libegl-mesa0 libgl1-mesa-dri)
    # The Rerun viewer draws with Vulkan.
    has_library libvulkan.so.1 || missing+=(libvulkan1)
    compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null || missing+=(mesa-vulkan-drivers)
    install_packages "${missing[@]}"
}

install_mpi() {
    { has_command mpicc && has_command mpirun; } || install_packages libopenmpi-dev openmpi-bin
}

require_rust() {
    local needed=$1 found
    has_command cargo || PATH="$HOME/.cargo/bin:$PATH"
    has_command cargo || fail "Rust $needed or later is needed; install it from https://rustup.rs"
    found=$(rustc --version | cut -d' ' -f2)
    printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet ||
        fail "Rust $needed or later is needed, and this is $found; run: rustup update"
}
