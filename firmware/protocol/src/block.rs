//! A provision as it is sent and stored: `"SACB" format length payload crc`.

use core::fmt;

use crate::frame::{CRC_32C, write_payload};
use crate::wire::records;
use crate::{JointLimits, PerJoint, Provision, ProvisionError};

/// The longest block that a controller stores.
pub const MAX_BLOCK_BYTES: usize = 1016;
/// The most bytes of a block in one message.
pub const BLOCK_PART_BYTES: usize = 128;

const MAGIC: [u8; 4] = *b"SACB";
const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 7;
const CRC_BYTES: usize = 4;

records! {
    /// A run of a block's bytes.
    pub struct BlockPart {
        /// Where it starts in the block.
        pub offset: u16,
        /// Fewer than [`BLOCK_PART_BYTES`] only at the block's end.
        pub bytes: heapless::Vec<u8, BLOCK_PART_BYTES>,
    }
}

/// Why bytes gave no [`Provision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlockError {
    /// They are not a whole, intact block.
    Damaged,
    /// They are an intact block of this other format.
    Format(u8),
    /// They describe a robot that a controller cannot work with.
    Unusable(ProvisionError),
}

impl fmt::Display for BlockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged => f.write_str("the block is damaged"),
            Self::Format(format) => write!(f, "the block has format {format}, and this version reads {FORMAT}"),
            Self::Unusable(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for BlockError {}

impl Provision {
    /// Writes the block into `buffer` and returns it.
    pub fn to_block<'a>(&self, buffer: &'a mut [u8; MAX_BLOCK_BYTES]) -> &'a [u8] {
        // The largest provision is tested to fit, so the fallback of an empty block is never taken.
        self.try_to_block(buffer).unwrap_or_default()
    }

    fn try_to_block<'a>(&self, buffer: &'a mut [u8; MAX_BLOCK_BYTES]) -> Option<&'a [u8]> {
        let payload_bytes = write_payload(self, &mut buffer[HEADER_BYTES..])?;
        buffer[..4].copy_from_slice(&MAGIC);
        buffer[4] = FORMAT;
        buffer[5..HEADER_BYTES].copy_from_slice(&(payload_bytes as u16).to_le_bytes());
        let (checked, rest) = buffer.split_at_mut_checked(HEADER_BYTES + payload_bytes)?;
        *rest.first_chunk_mut()? = CRC_32C.checksum(checked).to_le_bytes();
        buffer.get(..HEADER_BYTES + payload_bytes + CRC_BYTES)
    }

    /// Reads and checks the block at the start of `bytes`, and says how long it is.
    pub fn from_block(bytes: &[u8]) -> Result<(Self, usize), BlockError> {
        let (format, payload) = intact_payload(bytes).ok_or(BlockError::Damaged)?;
        if format != FORMAT {
            return Err(BlockError::Format(format));
        }
        let mut provision = Self { bus_baud: 0, joints: PerJoint::new() };
        provision.read(payload).ok_or(BlockError::Damaged)?;
        provision.check().map_err(BlockError::Unusable)?;
        Ok((provision, HEADER_BYTES + payload.len() + CRC_BYTES))
    }

    /// Joint by joint, because deserialising the whole list takes four copies of it on a board's stack.
    fn read(&mut self, payload: &[u8]) -> Option<()> {
        let ((bus_baud, joints), mut rest) = postcard::take_from_bytes::<(u32, u32)>(payload).ok()?;
        self.bus_baud = bus_baud;
        for _ in 0..joints {
            let (joint, after) = postcard::take_from_bytes(rest).ok()?;
            self.joints.push(joint).ok()?;
            rest = after;
        }
        rest.is_empty().then_some(())
    }

    /// The hash that a host must name to arm a controller with this provision.
    ///
    /// It covers everything but the motion limits, which have [their own](crate::limits_hash). A host therefore also
    /// notices a torque cap that it has and the controller lacks.
    pub fn calibration_hash(&self) -> u32 {
        let mut digest = CRC_32C.digest();
        digest.update(&self.bus_baud.to_le_bytes());
        for mut joint in self.joints.iter().copied() {
            joint.limits.motion = JointLimits::default();
            let mut bytes = [0; 64];
            let length = write_payload(&joint, &mut bytes).unwrap_or_default();
            digest.update(bytes.get(..length).unwrap_or_default());
        }
        digest.finalize()
    }
}

fn intact_payload(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let &[format, low, high] = bytes.strip_prefix(&MAGIC)?.first_chunk()?;
    let (checked, rest) = bytes.split_at_checked(HEADER_BYTES + usize::from(u16::from_le_bytes([low, high])))?;
    (CRC_32C.checksum(checked) == u32::from_le_bytes(*rest.first_chunk()?))
        .then_some((format, checked.get(HEADER_BYTES..)?))
}
