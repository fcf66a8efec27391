//! Where networks are computed.

use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use saccade_support::InputError;
use tch::{Kind, Tensor};

/// Where the networks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    pub(crate) torch: tch::Device,
    is_native: bool,
}

impl Device {
    /// On the same threads as the physics.
    pub const CPU: Self = Self { torch: tch::Device::Cpu, is_native: true };
    /// The same, with libtorch for every network. It is the reference for the native back end.
    pub const LIBTORCH_CPU: Self = Self::libtorch(tch::Device::Cpu);

    /// The first NVIDIA GPU. Ask before any network is made: libtorch looks for CUDA only once.
    pub fn cuda() -> Result<Self, InputError> {
        let fail =
            |cause: String, remedy: &str| InputError::new("CUDA", cause, format!("{remedy}, or use --device cpu"));
        let Some(path) = libtorch_folder().map(|folder| folder.join("libtorch_cuda.so")).filter(|path| path.is_file())
        else {
            return Err(fail("libtorch's CUDA library is not installed".to_owned(), "run scripts/setup --cuda"));
        };
        load(&path).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            fail(format!("its libraries do not load: {cause}"), "install NVIDIA's driver and run scripts/setup --cuda")
        })?;
        if !tch::Cuda::is_available() {
            let remedy = "check with nvidia-smi that there is one and that its driver supports CUDA 13";
            return Err(fail("libtorch finds no GPU".to_owned(), remedy));
        }
        Self::libtorch(tch::Device::Cuda(0)).checked()
    }

    pub(crate) fn is_cpu(self) -> bool {
        self.torch == tch::Device::Cpu
    }

    const fn libtorch(torch: tch::Device) -> Self {
        Self { torch, is_native: false }
    }

    /// A GPU that is too old for libtorch's kernels is found all the same, and would fail at its first operation.
    fn checked(self) -> Result<Self, InputError> {
        let compute = || {
            let ones = Tensor::f_ones([1, 1, 2, 2], (Kind::Float, self.torch))?;
            let convolved = ones.f_conv2d(&ones, None::<Tensor>, 1, 1, 1, 1)?;
            convolved.f_matmul(&convolved)?.f_sum(Kind::Float)?.f_double_value(&[])
        };
        compute().map(|_| self).map_err(|error| {
            let cause =
                format!("the GPU cannot run libtorch's kernels: {}", error.to_string().lines().next().unwrap_or(""));
            let remedy =
                "give it one of compute capability 7.5 (Turing) or later that has memory free, or use --device cpu";
            InputError::new("CUDA", cause, remedy)
        })
    }
}

/// libtorch's own thread pool would spin against rayon's, and its sums would depend on the number of threads. The
/// setting belongs to the calling thread.
pub(crate) fn use_one_thread() {
    thread_local!(static DONE: () = tch::set_num_threads(1));
    DONE.with(|()| ());
}

pub(crate) fn to_vec(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    tensor.to(tch::Device::Cpu).contiguous().copy_data(&mut values, tensor.numel());
    values
}

/// Wherever the loader took libtorch from, which LD_LIBRARY_PATH can change.
fn libtorch_folder() -> Option<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps.lines().find_map(|line| line.strip_suffix("/libtorch_cpu.so"))?;
    Some(line[line.find('/')?..].into())
}

/// No symbol in the program refers to this library, so the linker leaves it out. Loading it registers its kernels.
#[expect(unsafe_code, reason = "loading a library runs its initialisers")]
fn load(path: &std::path::Path) -> Result<(), libloading::Error> {
    // SAFETY: it comes from the same build as the libtorch in use, and is never unloaded.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) }.map(std::mem::forget)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_runs_no_kernel_is_refused_with_what_is_needed() {
        assert_eq!(Device::CPU.checked(), Ok(Device::CPU));
        let message = Device::libtorch(tch::Device::Cuda(100)).checked().unwrap_err().to_string();
        assert!(message.contains("cannot run libtorch's kernels") && message.contains("7.5 (Turing)"), "{message}");
    }
}
