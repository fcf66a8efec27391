//! Calibration files of every kind, from their bytes on disk.

#![no_main]

use libfuzzer_sys::fuzz_target;
use saccade_calibrate::{Calibration, ImportOptions, Imported};

fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::with_suffix(if bytes.starts_with(b"PK") { ".npz" } else { ".txt" }).unwrap();
    std::fs::write(&file, bytes).unwrap();
    let Ok(imported) = Imported::read(file.path(), &ImportOptions::default()) else { return };
    if let (Calibration::Lens(lens), true) = (&imported.calibration, imported.has_size) {
        assert_eq!(lens.check(), Ok(()));
    }
});
