//! A bus of simulated STS servos, with the faults of a real line.

use std::collections::VecDeque;

use saccade_firmware::feetech::register::*;
use saccade_firmware::feetech::{MAX_PACKET_BYTES, Packet, Parser, Request};

pub(crate) struct Servo {
    pub(crate) id: u8,
    table: [u8; 87],
    pub(crate) fault_bits: u8,
    pub(crate) deaf: bool,
    pub(crate) mute: bool,
    /// Writes to this address do nothing.
    pub(crate) stuck: Option<u8>,
    /// Whether being given a goal switches its torque on.
    pub(crate) goal_enables: bool,
    /// Hidden: it steers for a goal this many turns from the one that it was given.
    pub(crate) turns: i16,
    /// Whether it clears its turns and says so, and tells its acceleration.
    pub(crate) knows_everything: bool,
    /// The torque limit that it had when its first goal came.
    pub(crate) limit_at_first_goal: Option<u16>,
}

impl Servo {
    /// Off, and with a stale goal far from where it is.
    pub(crate) fn new(id: u8, position: u16) -> Self {
        let mut servo = Self {
            id,
            table: [0; 87],
            fault_bits: 0,
            deaf: false,
            mute: false,
            stuck: None,
            goal_enables: true,
            turns: 0,
            knows_everything: true,
            limit_at_first_goal: None,
        };
        for (address, word) in [(MODEL, 777), (GOAL_POSITION, 100), (TORQUE_LIMIT, 1000), (POSITION, position)] {
            servo.set_word(address, word);
        }
        for (address, byte) in [(PHASE, 0x0c), (VOLTAGE, 74), (TEMPERATURE, 30)] {
            servo.set(address, byte);
        }
        servo
    }

    pub(crate) fn set(&mut self, address: u8, byte: u8) {
        self.table[usize::from(address)] = byte;
    }

    pub(crate) fn set_word(&mut self, address: u8, word: u16) {
        self.table[usize::from(address)..][..2].copy_from_slice(&word.to_le_bytes());
    }

    pub(crate) fn word(&self, address: u8) -> u16 {
        u16::from_le_bytes([self.table[usize::from(address)], self.table[usize::from(address) + 1]])
    }

    pub(crate) fn is_on(&self) -> bool {
        self.table[usize::from(TORQUE_ENABLE)] != 0
    }

    /// It reaches its goal at once, so a wrong goal cannot go unseen.
    fn write(&mut self, start: u8, data: &[u8]) {
        for (address, &byte) in (start..).zip(data) {
            assert!((TORQUE_ENABLE..=TORQUE_LIMIT + 1).contains(&address), "a write to register {address}");
            assert!(address != TORQUE_ENABLE || byte <= 1, "a write that moves the servo's zero");
            if self.stuck != Some(address) {
                self.set(address, byte);
            }
            if address == GOAL_POSITION {
                self.limit_at_first_goal.get_or_insert(self.word(TORQUE_LIMIT));
                if self.goal_enables {
                    self.set(TORQUE_ENABLE, 1);
                }
            }
        }
        if self.is_on() {
            let reached = self.word(GOAL_POSITION).saturating_add_signed(-4096 * self.turns);
            self.set_word(POSITION, reached.min(4095));
        }
    }
}

#[derive(Default)]
pub(crate) struct ServoBus {
    pub(crate) servos: Vec<Servo>,
    pub(crate) echo: bool,
    /// Whether a servo waits for ever for the reply of the one before it.
    pub(crate) chained: bool,
    pub(crate) latency_us: u64,
    /// One request in twenty takes this much longer.
    pub(crate) spike_us: u64,
    /// The share of packets that are lost or get a bit flipped, in each direction.
    pub(crate) damage_percent: u64,
    /// How many of the next writes are lost.
    pub(crate) writes_to_lose: u32,
    /// The start address of every write that was sent.
    pub(crate) writes: Vec<u8>,
    /// The id of every servo that was told to clear its turns.
    pub(crate) clears: Vec<u8>,
    /// The time and start address of every read.
    pub(crate) reads: Vec<(u64, u8)>,
    random: u64,
    in_flight: VecDeque<(u64, Vec<u8>)>,
}

impl ServoBus {
    pub(crate) fn send(&mut self, now_us: u64, request: &[u8]) {
        let due_us = now_us + self.latency_us + if self.draw(20) == 0 { self.spike_us } else { 0 };
        let request = self.damage(request);
        if self.echo {
            self.in_flight.push_back((due_us, request.clone()));
        }
        let mut replies = Vec::new();
        Parser::default().receive(&request, |packet| replies = self.obey(now_us, &packet));
        for reply in replies {
            let reply = self.damage(&reply);
            self.in_flight.push_back((due_us, reply));
        }
    }

    pub(crate) fn arrived(&mut self, now_us: u64) -> Vec<u8> {
        let count = self.in_flight.iter().take_while(|(due_us, _)| *due_us <= now_us).count();
        self.in_flight.drain(..count).flat_map(|(_, bytes)| bytes).collect()
    }

    fn obey(&mut self, now_us: u64, packet: &Packet<'_>) -> Vec<Vec<u8>> {
        let mut replies = Vec::new();
        match Request::decode(packet) {
            Some(Request::SyncRead { address, count, ids }) => {
                self.reads.push((now_us, address));
                for &id in ids {
                    match self.servos.iter().find(|servo| servo.id == id && !servo.deaf && !servo.mute) {
                        Some(servo) if address == MAX_ACCELERATION && !servo.knows_everything => {}
                        Some(servo) => {
                            let parameters = &servo.table[address.into()..][..count.into()];
                            let reply = Packet { id, code: servo.fault_bits, parameters };
                            replies.push(reply.encode(&mut [0; MAX_PACKET_BYTES]).unwrap().to_vec());
                        }
                        None if self.chained => break,
                        None => {}
                    }
                }
            }
            Some(Request::ClearTurns) if self.writes_to_lose > 0 => self.writes_to_lose -= 1,
            Some(Request::ClearTurns) => {
                self.clears.push(packet.id);
                let addressed = |servo: &&mut Servo| servo.id == packet.id && !servo.deaf && servo.knows_everything;
                for servo in self.servos.iter_mut().filter(addressed) {
                    servo.turns = 0;
                    servo.set(TORQUE_ENABLE, 0);
                    let reply = Packet { id: servo.id, code: servo.fault_bits, parameters: &[] };
                    replies.push(reply.encode(&mut [0; MAX_PACKET_BYTES]).unwrap().to_vec());
                }
            }
            Some(Request::SyncWrite { .. }) if self.writes_to_lose > 0 => self.writes_to_lose -= 1,
            Some(Request::SyncWrite { address, count, entries }) => {
                self.writes.push(address);
                for entry in entries.chunks(usize::from(count) + 1) {
                    let addressed = self.servos.iter_mut().filter(|servo| servo.id == entry[0] && !servo.deaf);
                    addressed.for_each(|servo| servo.write(address, &entry[1..]));
                }
            }
            _ => {}
        }
        replies
    }

    fn damage(&mut self, packet: &[u8]) -> Vec<u8> {
        let mut packet = packet.to_vec();
        if self.draw(100) < self.damage_percent {
            if self.draw(2) == 0 {
                packet.clear();
            } else {
                let bit = self.draw(packet.len() as u64 * 8) as usize;
                packet[bit / 8] ^= 1 << (bit % 8);
            }
        }
        packet
    }

    fn draw(&mut self, below: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) % below
    }
}
