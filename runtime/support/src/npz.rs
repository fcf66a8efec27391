//! Reads arrays of numbers from NumPy's `.npz` archives.

use std::io::{Cursor, Read};
use std::path::Path;

use npyz::zip::ZipArchive;
use npyz::{NpyFile, Order};

use crate::{InputError, files};

/// A table with any axes after the first joined into one. A scalar is one row.
pub struct Array<T> {
    /// The length of the first axis.
    pub rows: usize,
    /// Row by row.
    pub values: Vec<T>,
}

/// An open `.npz` file.
pub struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<Cursor<Vec<u8>>>,
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> InputError {
    let remedy = "write it with numpy.savez, from arrays of numbers";
    InputError::new(path.display(), format!("cannot be read as NumPy arrays: {cause}"), remedy)
}

impl<'a> Archive<'a> {
    /// Reads a file of at most `max_bytes`.
    pub fn open(path: &'a Path, max_bytes: u64) -> Result<Self, InputError> {
        let zip = ZipArchive::new(Cursor::new(files::read_bytes(path, max_bytes)?));
        Ok(Self { path, zip: zip.map_err(|error| unreadable(path, error))? })
    }

    /// The names of its arrays.
    pub fn names(&self) -> Vec<String> {
        self.zip.file_names().filter_map(|name| name.strip_suffix(".npy")).map(str::to_owned).collect()
    }

    /// The bytes that an array takes unpacked. None if there is no such array.
    pub fn size(&mut self, name: &str) -> Option<u64> {
        self.zip.by_name(&format!("{name}.npy")).ok().map(|entry| entry.size())
    }

    /// Unpacks an array. The caller must have checked its [`Self::size`].
    pub fn array<T: Copy>(&mut self, name: &str, convert: fn(f64) -> T) -> Result<Array<T>, InputError> {
        let entry = self.zip.by_name(&format!("{name}.npy")).map_err(|error| unreadable(self.path, error))?;
        let (size, mut bytes) = (entry.size(), Vec::new());
        // One more than it claims, so that the reader reaches the end and checks the sum.
        entry.take(size + 1).read_to_end(&mut bytes).map_err(|error| unreadable(self.path, error))?;
        parse(&bytes, convert).map_err(|cause| unreadable(self.path, format!("`{name}`: {cause}")))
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

fn parse<T: Copy>(npy: &[u8], convert: fn(f64) -> T) -> Result<Array<T>, Box<dyn std::error::Error>> {
    fn read<S: npyz::Deserialize, T>(npy: &[u8], convert: impl Fn(S) -> T) -> Option<std::io::Result<Vec<T>>> {
        Some(NpyFile::new(npy).ok()?.data().ok()?.map(|value| value.map(&convert)).collect())
    }
    let file = NpyFile::new(has_plain_header(npy).then_some(npy).ok_or("it is not a plain array")?)?;
    let len = file.shape().iter().try_fold(1_u64, |len, &side| len.checked_mul(side));
    if !len.is_some_and(|len| (1..npy.len() as u64).contains(&len)) {
        return Err("it is empty, or does not fill its shape".into());
    }
    let values = read(npy, |value: f32| convert(value.into()))
        .or_else(|| read(npy, convert))
        .or_else(|| read(npy, |value: i32| convert(value.into())))
        .or_else(|| read(npy, |value: i64| convert(value as f64)))
        .or_else(|| read(npy, |value: u8| convert(value.into())))
        .or_else(|| read(npy, |value: bool| convert(value.into())))
        .ok_or_else(|| format!("it has the type {}", file.dtype().descr()))??;
    let rows = file.shape().first().map_or(1, |&rows| rows as usize);
    let columns = values.len() / rows;
    let transposed = || (0..values.len()).map(|index| values[index % columns * rows + index / columns]).collect();
    Ok(Array { rows, values: if file.order() == Order::Fortran { transposed() } else { values } })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn parse(npy: &[u8]) -> Result<Array<f64>, Box<dyn std::error::Error>> {
        super::parse(npy, |value| value)
    }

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
