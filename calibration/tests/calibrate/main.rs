//! Calibration files, lenses and zeros. Poses and dynamics are tested with the twin, which has a simulator.

mod arm_files;
mod camera_files;
mod directions;
mod lenses;
mod odd_names;
mod zeros;

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use saccade_calibrate::{ImportOptions, Imported};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn public_data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SACCADE_PUBLIC_DATA").unwrap()).join(path)
}

fn read(path: &Path) -> Imported {
    Imported::read(path, &ImportOptions::default()).unwrap()
}

fn import_with(text: &str, choose: impl FnOnce(&mut ImportOptions)) -> Result<Imported, String> {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), ImportOptions::default());
    let path = folder.path().join("theirs.txt");
    std::fs::write(&path, text).unwrap();
    choose(&mut options);
    Imported::read(&path, &options).map_err(|error| error.to_string())
}

fn import(text: &str) -> Result<Imported, String> {
    import_with(text, |_| ())
}

#[track_caller]
fn expect_refusal(text: &str, old: &str, new: &str, phrase: &str) {
    assert!(text.contains(old), "{old} is not in {text}");
    let message = import(&text.replacen(old, new, 1)).unwrap_err();
    assert!(message.contains(phrase) && message.contains("theirs.txt"), "{message}");
}
