//! Steps over Huffman-coded blocks without decoding them.

/// Nearly every code in a picture is this short, and is found in one look.
const QUICK_BITS: u32 = 10;
/// Added to a block's count of coefficients, this ends it.
const END_OF_BLOCK: u8 = 64;

/// Tables K.3 to K.6, as a segment defines them. MJPEG implies them.
pub(super) const STANDARD_TABLES: [&[u8]; 4] = [
    b"\x00\x00\x01\x05\x01\x01\x01\x01\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\
      \x0b",
    b"\x01\x00\x03\x01\x01\x01\x01\x01\x01\x01\x01\x01\x00\x00\x00\x00\x00\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\
      \x0b",
    b"\x10\x00\x02\x01\x03\x03\x02\x04\x03\x05\x05\x04\x04\x00\x00\x01\x7d\x01\x02\x03\x00\x04\x11\x05\x12\x21\x31\x41\
      \x06\x13\x51\x61\x07\x22\x71\x14\x32\x81\x91\xa1\x08\x23\x42\xb1\xc1\x15\x52\xd1\xf0\x24\x33\x62\x72\x82\x09\x0a\
      \x16\x17\x18\x19\x1a\x25\x26\x27\x28\x29\x2a\x34\x35\x36\x37\x38\x39\x3a\x43\x44\x45\x46\x47\x48\x49\x4a\x53\x54\
      \x55\x56\x57\x58\x59\x5a\x63\x64\x65\x66\x67\x68\x69\x6a\x73\x74\x75\x76\x77\x78\x79\x7a\x83\x84\x85\x86\x87\x88\
      \x89\x8a\x92\x93\x94\x95\x96\x97\x98\x99\x9a\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xaa\xb2\xb3\xb4\xb5\xb6\xb7\xb8\xb9\
      \xba\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xca\xd2\xd3\xd4\xd5\xd6\xd7\xd8\xd9\xda\xe1\xe2\xe3\xe4\xe5\xe6\xe7\xe8\xe9\
      \xea\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa",
    b"\x11\x00\x02\x01\x02\x04\x04\x03\x04\x07\x05\x04\x04\x00\x01\x02\x77\x00\x01\x02\x03\x11\x04\x05\x21\x31\x06\x12\
      \x41\x51\x07\x61\x71\x13\x22\x32\x81\x08\x14\x42\x91\xa1\xb1\xc1\x09\x23\x33\x52\xf0\x15\x62\x72\xd1\x0a\x16\x24\
      \x34\xe1\x25\xf1\x17\x18\x19\x1a\x26\x27\x28\x29\x2a\x35\x36\x37\x38\x39\x3a\x43\x44\x45\x46\x47\x48\x49\x4a\x53\
      \x54\x55\x56\x57\x58\x59\x5a\x63\x64\x65\x66\x67\x68\x69\x6a\x73\x74\x75\x76\x77\x78\x79\x7a\x82\x83\x84\x85\x86\
      \x87\x88\x89\x8a\x92\x93\x94\x95\x96\x97\x98\x99\x9a\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xaa\xb2\xb3\xb4\xb5\xb6\xb7\
      \xb8\xb9\xba\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xca\xd2\xd3\xd4\xd5\xd6\xd7\xd8\xd9\xda\xe2\xe3\xe4\xe5\xe6\xe7\xe8\
      \xe9\xea\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\xfa",
];

/// One code, with the value's bits that follow it.
#[derive(Clone, Copy, Debug, Default)]
struct Step {
    /// Zero where there is no code.
    bits: u8,
    coefficients: u8,
}

#[derive(Debug)]
pub(super) struct Table {
    /// By the next [`QUICK_BITS`].
    quick: [Step; 1 << QUICK_BITS],
    /// The longer codes in rising order, each with the last 16 bits that begin with it.
    long: Vec<(u16, Step)>,
}

impl Default for Table {
    fn default() -> Self {
        Self { quick: [Step::default(); _], long: Vec::new() }
    }
}

impl Table {
    /// Reads the counts of each length and then the symbols (annex C), and gives what follows.
    pub(super) fn define<'a>(&mut self, bytes: &'a [u8], is_dc: bool) -> Option<&'a [u8]> {
        let (counts, mut symbols) = bytes.split_first_chunk::<16>()?;
        self.quick.fill(Step::default());
        self.long.clear();
        // The next code, as the first of 16 bits.
        let mut code = 0_usize;
        for (length, &count) in (1_u8..).zip(counts) {
            for &symbol in symbols.split_off(..count.into())? {
                let coefficients = match symbol {
                    _ if is_dc => 1,
                    0xf0 => 16,
                    _ if symbol & 15 == 0 => END_OF_BLOCK,
                    _ => (symbol >> 4) + 1,
                };
                let (step, next) = (Step { bits: length + (symbol & 15), coefficients }, code + (1 << (16 - length)));
                if u32::from(length) <= QUICK_BITS {
                    self.quick.get_mut(code >> (16 - QUICK_BITS)..next >> (16 - QUICK_BITS))?.fill(step);
                } else {
                    self.long.push((u16::try_from(next - 1).ok()?, step));
                }
                code = next;
            }
        }
        Some(symbols)
    }

    #[inline]
    fn step(&self, ahead: u64) -> Option<Step> {
        match self.quick[(ahead >> (64 - QUICK_BITS)) as usize] {
            Step { bits: 0, .. } => {
                let at = self.long.partition_point(|&(last, _)| u64::from(last) < ahead >> 48);
                self.long.get(at).map(|&(_, step)| step)
            }
            step => Some(step),
        }
    }
}

/// How many of `data`'s bytes that many `units` take, each made of `blocks` with a DC and an AC table (F.2.2).
/// None if the data run out, or hold something that is no code.
pub(super) fn length_of(data: &[u8], blocks: &[[&Table; 2]], units: usize) -> Option<usize> {
    let window = |bit: usize| {
        let rest = data.get(bit / 8..)?;
        let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        Some(u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded)) << (bit % 8))
    };
    let mut position = 0;
    for _ in 0..units {
        for &[mut table, ac] in blocks {
            let mut coefficients = 0;
            while coefficients < 64 {
                // A window holds 57 bits or more, which is enough for a step of 31 and the next code.
                let mut ahead = window(position)?;
                for _ in 0..2 {
                    let step = table.step(ahead)?;
                    ahead <<= step.bits;
                    position += usize::from(step.bits);
                    coefficients += step.coefficients;
                    table = ac;
                    if coefficients >= 64 {
                        break;
                    }
                }
            }
        }
    }
    Some(position.div_ceil(8)).filter(|&length| length <= data.len())
}
