//! Finds a GPU for the networks.

use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use saccade_contract::InputError;

/// Where the networks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(pub(crate) tch::Device);

impl Device {
    /// On the same threads as the physics.
    pub const CPU: Self = Self(tch::Device::Cpu);

    /// The first NVIDIA GPU. Ask before any [`crate::Trainer`] is made: libtorch looks for CUDA only once.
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
        Ok(Self(tch::Device::Cuda(0)))
    }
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
