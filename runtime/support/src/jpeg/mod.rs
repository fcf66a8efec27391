//! Removes the padding from a webcam's JPEG.
//!
//! Logitech's C270 and C910 put bytes between the end of the data and the next marker. Decoders either lose their
//! place there or warn, and libjpeg reports only its first warning, which would hide later damage. Only reading every
//! Huffman code tells where the data end, so that is done here. Section numbers are those of ITU-T T.81.

mod huffman;

use std::sync::LazyLock;

use memchr::{memchr, memmem};

use self::huffman::{STANDARD_TABLES, Table};

const MARKER: u8 = 0xff;
const HUFFMAN_TABLES: u8 = 0xc4;
const FIRST_RESTART: u8 = 0xd0;
const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const RESTART_INTERVAL: u8 = 0xdd;

/// What is wrong with a JPEG.
pub type Damage = &'static str;

const CUT_SHORT: Damage = "it is cut short";
const BAD_HEADER: Damage = "its header is malformed";

/// `jpeg` without its padding. One that is damaged, or is another kind of file, comes back as it is for a decoder to judge.
pub fn unpadded(jpeg: &[u8]) -> Vec<u8> {
    let is_jpeg = jpeg.starts_with(&[MARKER, START_OF_IMAGE]);
    Unpadder::default().unpad(jpeg).ok().filter(|_| is_jpeg).unwrap_or(jpeg).to_vec()
}

/// Reuses its buffers from frame to frame.
#[derive(Debug, Default)]
pub struct Unpadder {
    clean: Vec<u8>,
    /// One restart interval, without the zeros that follow each 0xff.
    unstuffed: Vec<u8>,
    /// Four for DC, and then four for AC.
    tables: [Table; 8],
    components: Vec<Component>,
    size: [usize; 2],
}

#[derive(Clone, Copy, Debug)]
struct Component {
    id: u8,
    /// Its blocks across and down a minimum coded unit.
    sampling: [usize; 2],
}

impl Unpadder {
    /// The same picture with nothing between its parts, and with the standard Huffman tables if it had none.
    /// The scans of a progressive or arithmetic JPEG, which no webcam sends, are passed on unread.
    pub fn unpad(&mut self, jpeg: &[u8]) -> Result<&[u8], Damage> {
        let mut rest = &jpeg[memmem::find(jpeg, &[MARKER, START_OF_IMAGE]).ok_or("it is not a JPEG")? + 2..];
        self.clean.clear();
        // With room to spare, as the next frame may be longer.
        self.clean.reserve(2 * jpeg.len());
        self.clean.extend([MARKER, START_OF_IMAGE]);
        self.components.clear();
        let (mut interval, mut has_tables) = (0, false);
        loop {
            let (kind, after) = next_marker(rest)?;
            match kind {
                END_OF_IMAGE => {
                    self.clean.extend([MARKER, END_OF_IMAGE]);
                    return Ok(&self.clean);
                }
                ..0xc0 | FIRST_RESTART..=START_OF_IMAGE => return Err("it has a marker out of place"),
                _ => {}
            }
            let length = u16::from_be_bytes(*after.first_chunk().ok_or(CUT_SHORT)?);
            let segment;
            (segment, rest) = after.split_at_checked(length.into()).ok_or(CUT_SHORT)?;
            let body = segment.get(2..).ok_or(BAD_HEADER)?;
            if kind == START_OF_SCAN && !has_tables && !self.components.is_empty() {
                static STANDARD: LazyLock<Vec<u8>> = LazyLock::new(|| STANDARD_TABLES.concat());
                self.clean
                    .extend([MARKER, HUFFMAN_TABLES].into_iter().chain((STANDARD.len() as u16 + 2).to_be_bytes()));
                self.clean.extend_from_slice(&STANDARD);
                self.read_tables(&STANDARD)?;
                has_tables = true;
            }
            self.clean.extend([MARKER, kind]);
            self.clean.extend_from_slice(segment);
            match kind {
                0xc0 | 0xc1 => self.read_frame(body)?,
                HUFFMAN_TABLES => has_tables = self.read_tables(body).map(|()| true)?,
                RESTART_INTERVAL => interval = u16::from_be_bytes(*body.first_chunk().ok_or(BAD_HEADER)?).into(),
                START_OF_SCAN if self.components.is_empty() => {
                    self.clean.extend_from_slice(rest);
                    return Ok(&self.clean);
                }
                START_OF_SCAN => rest = self.copy_scan(body, interval, rest)?,
                _ => {}
            }
        }
    }

    /// B.2.2.
    fn read_frame(&mut self, body: &[u8]) -> Result<(), Damage> {
        let (&[_, y_high, y_low, x_high, x_low, _], components) = body.split_first_chunk().ok_or(BAD_HEADER)?;
        self.size = [[x_high, x_low], [y_high, y_low]].map(|side| u16::from_be_bytes(side).into());
        let component = |&[id, sampling, _]: &[u8; 3]| Component { id, sampling: nibbles(sampling) };
        self.components.clear();
        self.components.extend(components.as_chunks().0.iter().map(component));
        let mut factors = self.components.iter().flat_map(|component| component.sampling);
        if factors.all(|factor| (1..=4).contains(&factor)) { Ok(()) } else { Err(BAD_HEADER) }
    }

    /// B.2.4.2.
    fn read_tables(&mut self, mut body: &[u8]) -> Result<(), Damage> {
        while let Some((&which, rest)) = body.split_first() {
            let [class @ 0..2, number @ 0..4] = nibbles(which) else { return Err(BAD_HEADER) };
            body = self.tables[4 * class + number].define(rest, class == 0).ok_or(BAD_HEADER)?;
        }
        Ok(())
    }

    /// Copies the data that follow a scan's header (B.2.3), and gives what is behind them.
    fn copy_scan<'a>(&mut self, header: &[u8], interval: usize, mut data: &'a [u8]) -> Result<&'a [u8], Damage> {
        let (&count, selectors) = header.split_first().ok_or(BAD_HEADER)?;
        let selectors = selectors.get(..2 * usize::from(count)).filter(|_| count > 0).ok_or(BAD_HEADER)?;
        let most = [0, 1].map(|axis| self.components.iter().map(|it| it.sampling[axis]).fold(1, usize::max));
        // The DC and AC table of each of a unit's blocks, of which there are ten at most.
        let (mut blocks, mut block_count, mut units) = ([[&self.tables[0]; 2]; 10], 0, 0);
        for &[id, tables] in selectors.as_chunks().0 {
            let sampling = self.components.iter().find(|it| it.id == id).ok_or(BAD_HEADER)?.sampling;
            let [dc @ 0..4, ac @ 0..4] = nibbles(tables) else { return Err(BAD_HEADER) };
            // A.2: alone in its scan, a component has one block to a unit.
            let (in_unit, scale) = if count == 1 { (1, sampling) } else { (sampling[0] * sampling[1], [1, 1]) };
            units = [0, 1].map(|axis| (self.size[axis] * scale[axis]).div_ceil(8 * most[axis])).iter().product();
            let places = blocks.get_mut(block_count..block_count + in_unit).ok_or(BAD_HEADER)?;
            places.fill([&self.tables[dc], &self.tables[4 + ac]]);
            block_count += in_unit;
        }

        let interval = if interval == 0 { units.max(1) } else { interval };
        for (number, first) in (0..units).step_by(interval).enumerate() {
            if number > 0 {
                let (kind, after) = next_marker(data)?;
                if kind != FIRST_RESTART + ((number - 1) % 8) as u8 {
                    return Err("part of its picture is missing");
                }
                self.clean.extend([MARKER, kind]);
                data = after;
            }
            unstuff(data, &mut self.unstuffed);
            let length = huffman::length_of(&self.unstuffed, &blocks[..block_count], interval.min(units - first))
                .ok_or("part of its picture is missing")?;
            let stuffed_zeros = memchr::memchr_iter(MARKER, &self.unstuffed[..length]).count();
            let used;
            (used, data) = data.split_at(length + stuffed_zeros);
            self.clean.extend_from_slice(used);
        }
        Ok(data)
    }
}

fn nibbles(byte: u8) -> [usize; 2] {
    [byte >> 4, byte & 15].map(usize::from)
}

/// The next marker's kind, and what follows it.
fn next_marker(bytes: &[u8]) -> Result<(u8, &[u8]), Damage> {
    let is_marker = |pair: &[u8]| pair[0] == MARKER && !matches!(pair[1], 0 | MARKER);
    let at = bytes.windows(2).position(is_marker).ok_or(CUT_SHORT)?;
    Ok((bytes[at + 1], &bytes[at + 2..]))
}

/// The data up to the next marker (B.1.1.5).
fn unstuff(mut data: &[u8], unstuffed: &mut Vec<u8>) {
    unstuffed.clear();
    unstuffed.reserve(2 * data.len());
    loop {
        let at = memchr(MARKER, data).unwrap_or(data.len());
        if data.get(at + 1) != Some(&0) {
            return unstuffed.extend_from_slice(&data[..at]);
        }
        unstuffed.extend_from_slice(&data[..=at]);
        data = &data[at + 2..];
    }
}
