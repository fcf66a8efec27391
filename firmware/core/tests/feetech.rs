//! The servo bus's bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use saccade_firmware::feetech::register::{self, from_sign_magnitude, to_sign_magnitude};
use saccade_firmware::feetech::{BROADCAST, MAX_PACKET_BYTES, Packet, Parser, Request};

type Owned = (u8, u8, Vec<u8>);

fn bytes(hex: &str) -> Vec<u8> {
    hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

fn encode((id, code, parameters): &Owned) -> Vec<u8> {
    Packet { id: *id, code: *code, parameters }.encode(&mut [0; MAX_PACKET_BYTES]).unwrap().to_vec()
}

fn parse(stream: &[u8], chunk: usize) -> Vec<Owned> {
    let (mut parser, mut found) = (Parser::default(), Vec::new());
    for bytes in stream.chunks(chunk) {
        parser.receive(bytes, |packet| found.push((packet.id, packet.code, packet.parameters.to_vec())));
    }
    found
}

#[test]
fn worked_requests() {
    let offset = to_sign_magnitude(-1480, 11).to_le_bytes();
    let goals = [1, 0x00, 0x08, 2, 0xe8, 0x03];
    let cases = [
        (1, Request::Ping, "FF FF 01 02 01 FB"),
        (1, Request::ClearTurns, "FF FF 01 02 0A F2"),
        (1, Request::Read { address: register::MODEL, count: 2 }, "FF FF 01 04 02 03 02 F3"),
        (1, Request::Read { address: register::POSITION, count: 2 }, "FF FF 01 04 02 38 02 BE"),
        (2, Request::Write { address: 31, data: &offset }, "FF FF 02 05 03 1F C8 0D 01"),
        (
            BROADCAST,
            Request::SyncRead { address: register::POSITION, count: 2, ids: &[1, 2, 3, 4, 5, 6] },
            "FF FF FE 0A 82 38 02 01 02 03 04 05 06 26",
        ),
        (
            BROADCAST,
            Request::SyncWrite { address: register::GOAL_POSITION, count: 2, entries: &goals },
            "FF FF FE 0A 83 2A 02 01 00 08 02 E8 03 52",
        ),
        (BROADCAST, Request::Write { address: register::TORQUE_ENABLE, data: &[0] }, "FF FF FE 04 03 28 00 D2"),
    ];
    for (id, request, hex) in cases {
        assert_eq!(request.encode(id, &mut [0; MAX_PACKET_BYTES]).unwrap(), bytes(hex));
        let [(found_id, code, parameters)] = &parse(&bytes(hex), 1)[..] else { panic!("{hex} is not one packet") };
        assert_eq!((*found_id, Request::decode(&Packet { id, code: *code, parameters })), (id, Some(request)));
    }
}

#[test]
fn worked_replies() {
    let word = |value: u16| value.to_le_bytes().to_vec();
    let cases = [
        ((1, 0, vec![]), "FF FF 01 02 00 FC"),
        ((1, 0, word(777)), "FF FF 01 04 00 09 03 EE"),
        ((1, 0, word(2048)), "FF FF 01 04 00 00 08 F2"),
        ((6, register::FAULT_OVERLOAD, word(2047)), "FF FF 06 04 20 FF 07 CF"),
    ];
    for (reply, hex) in cases {
        assert_eq!(encode(&reply), bytes(hex));
        assert_eq!(parse(&bytes(hex), 1), [reply]);
    }
}

#[test]
fn malformed_requests_are_none() {
    let cases: [(u8, &[u8]); 6] =
        [(1, &[0]), (2, &[56]), (3, &[]), (0x82, &[56]), (0x83, &[42, 2, 1, 0]), (0x0a, &[0])];
    for (code, parameters) in cases {
        assert_eq!(Request::decode(&Packet { id: 1, code, parameters }), None);
    }
}

#[test]
fn the_longest_packet_passes_and_a_longer_one_is_not_encoded() {
    let longest = (1, 0, vec![0xff; 244]);
    assert_eq!(parse(&encode(&longest), 7), [longest]);
    assert_eq!(Packet { id: 1, code: 0, parameters: &[0; 245] }.encode(&mut [0; MAX_PACKET_BYTES]), None);
}

#[test]
fn signs_are_a_bit_and_not_twos_complement() {
    assert_eq!([-1, 1, -2047, -3000, 3000].map(|value| to_sign_magnitude(value, 11)), [0x801, 1, 0xfff, 0xfff, 0x7ff]);
    assert_eq!([0x8005, 0x0005, 0x8000].map(|word| from_sign_magnitude(word, 15)), [-5, 5, 0]);
    assert_eq!(from_sign_magnitude(0x07e8, 10), -1000);
}

/// Rich in the byte that starts a packet.
fn byte() -> impl Strategy<Value = u8> {
    prop_oneof![any::<u8>(), Just(0xff)]
}

fn packet() -> impl Strategy<Value = Owned> {
    (0..=BROADCAST, any::<u8>(), vec(byte(), 0..40))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn packets_survive_any_split(packets in vec(packet(), 0..8), chunk in 1..300usize) {
        let stream: Vec<u8> = packets.iter().flat_map(encode).collect();
        prop_assert_eq!(parse(&stream, chunk), packets);
    }

    #[test]
    fn whatever_is_found_in_noise_was_there(noise in vec(byte(), 0..600), packet in packet()) {
        let stream = [&noise[..], &[0; MAX_PACKET_BYTES], &encode(&packet)].concat();
        let found = parse(&stream, 16);
        prop_assert_eq!(found.last(), Some(&packet));
        for bytes in found.iter().map(encode) {
            prop_assert!(stream.windows(bytes.len()).any(|window| window == bytes));
        }
    }
}

/// The checksum cannot see a length that is one too high when another packet follows, so receivers check lengths.
#[test]
fn a_flipped_bit_gives_no_wrong_packet_of_the_right_length() {
    let replies: Vec<Owned> = (1..=3).map(|id| (id, 0, vec![0xff, 0x07, 0, 0, 0, 0, 74, 30 + id])).collect();
    let mut stream: Vec<u8> = replies.iter().flat_map(encode).collect();
    stream.extend([0; MAX_PACKET_BYTES]);
    for bit in 0..encode(&replies[0]).len() * 8 {
        let mut damaged = stream.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let mut found = parse(&damaged, 5);
        found.retain(|(_, _, parameters)| parameters.len() == 8);
        let lowest_length_bit = 24;
        assert_eq!(found, replies[if bit == lowest_length_bit { 2 } else { 1 }..], "bit {bit}");
    }
}
