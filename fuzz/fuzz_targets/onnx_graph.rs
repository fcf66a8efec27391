//! Another trainer's ONNX model, as far as `wrap` reads it before ONNX Runtime does.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use saccade_contract::Contract;
use tempfile::TempDir;

static FOLDER: LazyLock<(TempDir, Contract)> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("two-files.onnx.data"), [0; 16]).unwrap();
    (folder, toml::from_str(include_str!("../../tests/cases/onnx/contract.toml")).unwrap())
});

fuzz_target!(|bytes: &[u8]| {
    let (path, mut contract) = (FOLDER.0.path().join("model.onnx"), FOLDER.1.clone());
    if saccade_infer::adapt(bytes, &path, &mut contract, "").is_ok() {
        assert_eq!(contract.check(), Ok(()));
    }
});
