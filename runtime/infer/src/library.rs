//! Finds and loads ONNX Runtime's shared library.

use std::env;
use std::sync::OnceLock;

use ort::environment::Environment;
use saccade_support::InputError;
use saccade_support::files::{native_folder, path_variable};

/// The process's one ONNX Runtime.
pub(crate) fn environment() -> Result<&'static Environment, InputError> {
    static ENVIRONMENT: OnceLock<Result<Environment, InputError>> = OnceLock::new();
    ENVIRONMENT.get_or_init(load).as_ref().map_err(InputError::clone)
}

fn load() -> Result<Environment, InputError> {
    let path = path_variable("ORT_DYLIB_PATH").unwrap_or_else(|| native_folder().join("onnxruntime/libonnxruntime.so"));
    let remedy = "run scripts/setup, or set ORT_DYLIB_PATH to libonnxruntime.so of ONNX Runtime 1.30 or later";
    let fail = |cause: String| InputError::new(path.display(), cause, remedy);
    if !path.is_file() {
        return Err(fail("ONNX Runtime is not installed there".to_owned()));
    }
    disable_telemetry();
    let builder = ort::init_from(&path).map_err(|error| fail(format!("ONNX Runtime does not load: {error}")))?;
    builder.with_telemetry(false).build().map_err(|error| fail(format!("ONNX Runtime does not start: {error}")))
}

/// The Linux library reports usage to its maker unless this variable is set before it loads.
#[expect(unsafe_code, reason = "the library reads its switch from the environment")]
fn disable_telemetry() {
    const SWITCH: &str = "ORT_DISABLE_TELEMETRY";
    if env::var_os(SWITCH).is_none_or(|value| value != "1") {
        // SAFETY: Rust's own readers of the environment take a lock, so only C code on another thread could race
        // with this. It happens once: `saccade` loads its policy before it starts such threads, and a training run
        // gets here when it exports, while libtorch's threads have no work.
        unsafe { env::set_var(SWITCH, "1") };
    }
}
