# shellcheck shell=bash
# What libtorch needs to run on an NVIDIA GPU, apart from the driver. The versions are those that its wheel asks for.

# install_cuda_wheel REQUIREMENT SIZE ROOT SHA256: links its libraries into the folder where libtorch looks.
install_cuda_wheel() {
    local requirement=$1 size=$2 root=$3 sha256=$4 name=${1%==*} library
    install_wheel "cuda/$name" "$requirement" "$sha256" "$size" "a CUDA library" "nvidia/$root/lib" '*.so*'
    for library in "${native_dir:?}/cuda/$name"/*.so*; do
        link_once "../../../cuda/$name/${library##*/}" "$native_dir/nvidia/cu13/lib/${library##*/}"
    done
}

install_cuda_libraries() {
    install_cuda_wheel nvidia-cublas==13.1.0.3 "423 MB" cu13 \
        ee8722c1f0145ab246bccb9e452153b5e0515fd094c3678df50b2a0888b8b171
    install_cuda_wheel nvidia-cuda-nvrtc==13.0.88 "90 MB" cu13 \
        ad9b6d2ead2435f11cbb6868809d2adeeee302e9bb94bcf0539c7a40d80e8575
    install_cuda_wheel nvidia-cufft==12.0.0.61 "214 MB" cu13 \
        6c44f692dce8fd5ffd3e3df134b6cdb9c2f72d99cf40b62c32dde45eea9ddad3
    install_cuda_wheel nvidia-cufile==1.15.1.6 "1 MB" cu13 \
        08a3ecefae5a01c7f5117351c64f17c7c62efa5fffdbe24fc7d298da19cd0b44
    install_cuda_wheel nvidia-curand==10.4.0.35 "60 MB" cu13 \
        1aee33a5da6e1db083fe2b90082def8915f30f3248d5896bcec36a579d941bfc
    install_cuda_wheel nvidia-cusparse==12.6.3.3 "146 MB" cu13 \
        2b3c89c88d01ee0e477cb7f82ef60a11a4bcd57b6b87c33f789350b59759360b
    install_cuda_wheel nvidia-nvjitlink==13.0.88 "41 MB" cu13 \
        13a74f429e23b921c1109976abefacc69835f2f433ebd323d3946e11d804e47b
    install_cuda_wheel nvidia-cudnn-cu13==9.19.0.56 "366 MB" cudnn \
        d20e1734305e9d68889a96e3f35094d733ff1f83932ebe462753973e53a572bf
    install_cuda_wheel nvidia-cusparselt-cu13==0.8.0 "170 MB" cusparselt \
        25e30a8a7323935d4ad0340b95a0b69926eee755767e8e0b1cf8dd85b197d3fd
    install_cuda_wheel nvidia-nccl-cu13==2.28.9 "196 MB" nccl \
        e4553a30f34195f3fa1da02a6da3d6337d28f2003943aa0a3d247bbc25fefc42
    install_cuda_wheel nvidia-nvshmem-cu13==3.4.5 "60 MB" nvshmem \
        290f0a2ee94c9f3687a02502f3b9299a9f9fe826e6d0287ee18482e78d495b80

    # The programs take libtorch_cuda.so as the sign that all of this is there, so it comes last.
    local libraries=(libc10_cuda.so libcaffe2_nvrtc.so libtorch_nvshmem.so libtorch_cuda.so) library
    install_wheel cuda/torch "${torch_wheel[@]:?}" "libtorch's CUDA kernels" torch/lib "${libraries[@]}"
    for library in "${libraries[@]}"; do
        link_once "../../cuda/torch/$library" "$native_dir/torch/lib/$library"
    done
}
