# shellcheck shell=bash
# Python packages for tests, lints and benchmarks. `saccade-lab` installs those of its bridge itself.

# install_python_packages REQUIREMENTS FOLDER [PIP_FLAG...]
install_python_packages() {
    local requirements=$1 folder=$2 wanted
    wanted=$(python3 --version && cat "$requirements")
    [[ -f $folder/.installed && $(<"$folder/.installed") == "$wanted" ]] && return
    say "installing the Python packages in $requirements with pip"
    rm -rf "$folder"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --target "$folder" \
        --no-warn-conflicts --requirement "$requirements" "${@:3}" || fail "could not install them; check the network and try again"
    echo "$wanted" >"$folder/.installed"
}

test_python=.native/test-python

install_test_python() {
    install_python_packages tests/python/requirements.txt "$test_python"
    # Tests read a file or two of these, which spares them PyTorch.
    install_python_packages tests/python/bare-requirements.txt "$test_python-bare" --no-deps
}
