//! The instructions that a servo is sent.

use super::packet::{MAX_PACKET_BYTES, Packet, encode};

const PING: u8 = 0x01;
const READ: u8 = 0x02;
const WRITE: u8 = 0x03;
const CLEAR_TURNS: u8 = 0x0a;
const SYNC_READ: u8 = 0x82;
const SYNC_WRITE: u8 = 0x83;

/// What a packet to a servo asks for. A reply is a [`Packet`] with the servo's id, its fault bits and any data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Request<'a> {
    /// Asks for an empty reply.
    Ping,
    /// Asks for `count` bytes from `address`.
    Read { address: u8, count: u8 },
    /// Stores `data` at `address`. It gets an empty reply unless it was broadcast.
    Write { address: u8, data: &'a [u8] },
    /// Forgets the turns counted since power-up, and switches the torque off. Feetech calls it RESET. It gets an
    /// empty reply.
    ClearTurns,
    /// A broadcast read, which each of `ids` answers in turn.
    SyncRead { address: u8, count: u8, ids: &'a [u8] },
    /// A broadcast write, with no reply. Each of `entries` is an id and then `count` bytes for that servo.
    SyncWrite { address: u8, count: u8, entries: &'a [u8] },
}

impl<'a> Request<'a> {
    /// The request in `packet`, or `None` if its instruction is another or its parameters do not fit.
    pub fn decode(packet: &Packet<'a>) -> Option<Self> {
        match (packet.code, packet.parameters) {
            (PING, []) => Some(Self::Ping),
            (READ, &[address, count]) => Some(Self::Read { address, count }),
            (WRITE, &[address, ref data @ ..]) => Some(Self::Write { address, data }),
            (CLEAR_TURNS, []) => Some(Self::ClearTurns),
            (SYNC_READ, &[address, count, ref ids @ ..]) => Some(Self::SyncRead { address, count, ids }),
            (SYNC_WRITE, &[address, count, ref entries @ ..]) => entries
                .len()
                .is_multiple_of(usize::from(count) + 1)
                .then_some(Self::SyncWrite { address, count, entries }),
            _ => None,
        }
    }

    /// Writes the packet for servo `id` into `buffer` and returns the part to send, or `None` if it is too long.
    pub fn encode<'b>(&self, id: u8, buffer: &'b mut [u8; MAX_PACKET_BYTES]) -> Option<&'b [u8]> {
        match *self {
            Self::Ping => encode(id, PING, &[], &[], buffer),
            Self::Read { address, count } => encode(id, READ, &[address, count], &[], buffer),
            Self::Write { address, data } => encode(id, WRITE, &[address], data, buffer),
            Self::ClearTurns => encode(id, CLEAR_TURNS, &[], &[], buffer),
            Self::SyncRead { address, count, ids } => encode(id, SYNC_READ, &[address, count], ids, buffer),
            Self::SyncWrite { address, count, entries } => encode(id, SYNC_WRITE, &[address, count], entries, buffer),
        }
    }
}
