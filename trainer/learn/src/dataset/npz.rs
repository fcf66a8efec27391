//! Reads arrays of numbers from NumPy's `.npz` archives. libtorch's own reader knows no booleans, which D4RL's flags
//! are, and trusts the sizes that a file claims.

use std::io::{Cursor, Read};
use std::path::Path;

use saccade_support::{InputError, files};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::memory;

const MAX_BYTES: u64 = 4 << 30;

/// A table with any axes after the first joined into one.
pub(crate) struct Array {
    pub(crate) rows: usize,
    pub(crate) values: Vec<f32>,
}

pub(crate) struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<Cursor<Vec<u8>>>,
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> InputError {
    InputError::new(
        path.display(),
        format!("cannot be read as NumPy arrays: {cause}"),
        "write it with numpy.savez, from arrays of numbers",
    )
}

impl<'a> Archive<'a> {
    pub(crate) fn open(path: &'a Path) -> Result<Self, InputError> {
        let zip = ZipArchive::new(Cursor::new(files::read_bytes(path, MAX_BYTES)?));
        Ok(Self { path, zip: zip.map_err(|error| unreadable(path, error))? })
    }

    /// None if there is no such array.
    pub(crate) fn array(&mut self, name: &str) -> Result<Option<Array>, InputError> {
        let entry = match self.zip.by_name(&format!("{name}.npy")) {
            Err(ZipError::FileNotFound) => return Ok(None),
            found => found.map_err(|error| unreadable(self.path, error))?,
        };
        let (size, mut bytes) = (entry.size(), Vec::new());
        // A byte may become a float.
        memory::require(size.saturating_mul(5), &self.path.display().to_string(), "keep fewer steps in it")?;
        // One more than it claims, so that the reader reaches the end and checks the sum.
        entry.take(size + 1).read_to_end(&mut bytes).map_err(|error| unreadable(self.path, error))?;
        parse(&bytes).map(Some).map_err(|cause| unreadable(self.path, format!("`{name}` {cause}")))
    }
}

/// The header, a Python dictionary, and the data.
fn split(npy: &[u8]) -> Option<(&str, &[u8])> {
    let (len, rest) = match npy.strip_prefix(b"\x93NUMPY")? {
        [1, _, low, high, rest @ ..] => (usize::from(u16::from_le_bytes([*low, *high])), rest),
        [2 | 3, _, rest @ ..] => {
            rest.split_first_chunk().map(|(len, rest)| (u32::from_le_bytes(*len) as usize, rest))?
        }
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(len)?;
    Some((str::from_utf8(header).ok()?, data))
}

fn parse(npy: &[u8]) -> Result<Array, String> {
    fn each<const BYTES: usize>(data: &[u8], number: fn([u8; BYTES]) -> f32) -> Vec<f32> {
        data.as_chunks().0.iter().copied().map(number).collect()
    }
    let (header, data) = split(npy).ok_or("has no header")?;
    let between = |start: &str, end: char| Some(header.split_once(start)?.1.split_once(end)?.0);
    let values = match between("'descr': '", '\'').unwrap_or_default() {
        "<f4" => each(data, f32::from_le_bytes),
        "<f8" => each(data, |bytes| f64::from_le_bytes(bytes) as f32),
        "<i4" => each(data, |bytes| i32::from_le_bytes(bytes) as f32),
        "<i8" => each(data, |bytes| i64::from_le_bytes(bytes) as f32),
        "|b1" | "|u1" => each(data, |[byte]| byte.into()),
        other => return Err(format!("has the type `{other}`")),
    };
    let sides =
        between("'shape': (", ')').unwrap_or_default().split(',').map(str::trim).filter(|side| !side.is_empty());
    let shape: Vec<usize> = sides.map(str::parse).collect::<Result<_, _>>().map_err(|_| "has no shape")?;
    if values.is_empty()
        || shape.is_empty()
        || shape.iter().try_fold(1_usize, |len, &side| len.checked_mul(side)) != Some(values.len())
    {
        return Err("is empty, or does not fill its shape".to_owned());
    }
    let (rows, columns) = (shape[0], values.len() / shape[0]);
    if !header.contains("'fortran_order': True") {
        return Ok(Array { rows, values });
    }
    Ok(Array {
        rows,
        values: (0..values.len()).map(|index| values[index % columns * rows + index / columns]).collect(),
    })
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
