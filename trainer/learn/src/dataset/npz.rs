//! Reads arrays of numbers from NumPy's `.npz` archives, as floats.

use std::io::{Cursor, Read};
use std::path::Path;

use npyz::zip::ZipArchive;
use npyz::zip::result::ZipError;
use npyz::{NpyFile, Order};
use saccade_support::{InputError, files};

use crate::memory;

const MAX_BYTES: u64 = 4 << 30;

/// A table with any axes after the first joined into one.
pub(super) struct Array {
    pub(super) rows: usize,
    pub(super) values: Vec<f32>,
}

pub(super) struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<Cursor<Vec<u8>>>,
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> InputError {
    let remedy = "write it with numpy.savez, from arrays of numbers";
    InputError::new(path.display(), format!("cannot be read as NumPy arrays: {cause}"), remedy)
}

impl<'a> Archive<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self, InputError> {
        let zip = ZipArchive::new(Cursor::new(files::read_bytes(path, MAX_BYTES)?));
        Ok(Self { path, zip: zip.map_err(|error| unreadable(path, error))? })
    }

    /// None if there is no such array.
    pub(super) fn array(&mut self, name: &str) -> Result<Option<Array>, InputError> {
        let entry = match self.zip.by_name(&format!("{name}.npy")) {
            Err(ZipError::FileNotFound) => return Ok(None),
            found => found.map_err(|error| unreadable(self.path, error))?,
        };
        let (size, mut bytes) = (entry.size(), Vec::new());
        // A byte may become a float.
        memory::require(size.saturating_mul(5), &self.path.display().to_string(), "keep fewer steps in it")?;
        // One more than it claims, so that the reader reaches the end and checks the sum.
        entry.take(size + 1).read_to_end(&mut bytes).map_err(|error| unreadable(self.path, error))?;
        parse(&bytes).map(Some).map_err(|cause| unreadable(self.path, format!("`{name}`: {cause}")))
    }
}

/// npyz's parser takes exponential time on nested brackets. A plain array's header has two.
fn has_plain_header(npy: &[u8]) -> bool {
    let ([1, _, low, high, rest @ ..] | [2 | 3, _, low, high, 0, 0, rest @ ..]) = npy.get(6..).unwrap_or_default()
    else {
        return false;
    };
    rest.iter().take(u16::from_le_bytes([*low, *high]).into()).filter(|byte| b"([{".contains(byte)).count() <= 2
}

fn parse(npy: &[u8]) -> Result<Array, Box<dyn std::error::Error>> {
    fn floats<T: npyz::Deserialize>(npy: &[u8], convert: fn(T) -> f32) -> Option<std::io::Result<Vec<f32>>> {
        Some(NpyFile::new(npy).ok()?.data().ok()?.map(|value| value.map(convert)).collect())
    }
    let file = NpyFile::new(has_plain_header(npy).then_some(npy).ok_or("it is not a plain array")?)?;
    let len = file.shape().iter().try_fold(1_u64, |len, &side| len.checked_mul(side));
    if file.shape().is_empty() || !len.is_some_and(|len| (1..npy.len() as u64).contains(&len)) {
        return Err("it is empty, or does not fill its shape".into());
    }
    let values = floats(npy, |value: f32| value)
        .or_else(|| floats(npy, |value: f64| value as f32))
        .or_else(|| floats(npy, |value: i32| value as f32))
        .or_else(|| floats(npy, |value: i64| value as f32))
        .or_else(|| floats(npy, |value: u8| value.into()))
        .or_else(|| floats(npy, |value: bool| value.into()))
        .ok_or_else(|| format!("it has the type {}", file.dtype().descr()))??;
    let (rows, columns) = (file.shape()[0] as usize, values.len() / file.shape()[0] as usize);
    let transposed = || (0..values.len()).map(|index| values[index % columns * rows + index / columns]).collect();
    Ok(Array { rows, values: if file.order() == Order::Fortran { transposed() } else { values } })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn npy(order: &str) -> Vec<u8> {
        let header = format!("{{'descr': '|u1', 'fortran_order': {order}, 'shape': (2, 3), }}\n");
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &[1, 2, 3, 4, 5, 6]].concat()
    }

    #[test]
    fn either_order_comes_out_row_by_row() {
        assert_eq!(parse(&npy("False")).unwrap().values, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
        assert_eq!(parse(&npy("True")).unwrap().values, [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]);
    }

    #[test]
    fn a_deeply_nested_header_is_refused_at_once() {
        assert!(parse(&npy(&"(".repeat(100))).is_err());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn a_damaged_array_is_refused_or_has_whole_rows(place: prop::sample::Index, byte: u8, cut in 0..3_usize) {
            let mut bytes = npy("True");
            *place.get_mut(&mut bytes) = byte;
            let parsed = parse(&bytes[..bytes.len() - cut]);
            prop_assert!(parsed.ok().is_none_or(|array| array.values.len().is_multiple_of(array.rows)));
        }
    }
}
