//! The servo bus's packet parser, and the controller behind it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use saccade_firmware::feetech::{BROADCAST, MAX_PACKET_BYTES, Packet, Parser, Request, register};
use saccade_firmware::{Board, Boot, Controller, RamStorage};
use saccade_protocol::*;

const MAX_TORQUE: u16 = 400;

/// Bytes that arrive in one tick. With an id and a code, they are sealed into an intact packet.
type Run<'a> = (Option<(u8, u8)>, &'a [u8]);

fuzz_target!(|runs: Vec<Run<'_>>| {
    let sealed = |&(header, run): &Run<'_>| {
        let packet = header.map(|(id, code)| Packet { id, code, parameters: run });
        let buffer = &mut [0; MAX_PACKET_BYTES];
        packet.and_then(|packet| packet.encode(buffer)).unwrap_or(run).to_vec()
    };
    let runs: Vec<_> = runs.iter().map(sealed).collect();
    parse(&runs);
    drive(&runs);
});

/// What is found must be on the wire, in order, however the wire is split.
fn parse(runs: &[Vec<u8>]) {
    let wire = runs.concat();
    let found = packets(runs);
    assert_eq!(found, packets(std::slice::from_ref(&wire)));
    let mut rest = &wire[..];
    for packet in found {
        let start = rest.windows(packet.len()).position(|window| window == packet).unwrap();
        rest = &rest[start + packet.len()..];
    }
}

fn packets(runs: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let (mut parser, mut found) = (Parser::default(), Vec::new());
    for run in runs {
        parser.receive(run, |packet| {
            let bytes = packet.encode(&mut [0; MAX_PACKET_BYTES]).unwrap().to_vec();
            if let Some(request) = Request::decode(&packet) {
                assert_eq!(request.encode(packet.id, &mut [0; MAX_PACKET_BYTES]), Some(&bytes[..]));
            }
            found.push(bytes);
        });
    }
    found
}

/// No reply may make a controller with no host active, or make it write what would harm a servo.
fn drive(runs: &[Vec<u8>]) {
    let motion = JointLimits { min: -1_000_000, max: 1_000_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
    let limits = SafetyLimits { max_torque: MAX_TORQUE, ..SafetyLimits::new(motion) };
    let joints = [0, 1].map(|id| JointProvision::new(Actuator::Feetech(FeetechServo::sts3215(id, 2048)), limits));
    let storage = RamStorage::holding(&Provision::new(&joints).unwrap());
    let mut controller = Controller::new(Board::new(Boot::new(0, ResetCause::PowerOn)), storage);
    for (step, run) in (1..).zip(runs) {
        let now = McuTime(step * 20_000);
        controller.receive_from_bus(now, run);
        controller.tick(now, false);
        assert!(matches!(controller.status().state, State::Disarmed | State::Fault));
        while let Some(bytes) = controller.next_bus_packet(now, &mut [0; MAX_PACKET_BYTES]) {
            let mut count = 0;
            Parser::default().receive(bytes, |packet| {
                count += 1;
                let request = Request::decode(&packet).unwrap();
                assert_eq!(packet.id == BROADCAST, request != Request::ClearTurns);
                check_request(request);
            });
            assert_eq!(count, 1);
        }
    }
}

fn check_request(request: Request<'_>) {
    let Request::SyncWrite { address, count, entries } = request else {
        return assert!(matches!(request, Request::SyncRead { .. } | Request::ClearTurns));
    };
    let word = |low, high| u16::from_le_bytes([low, high]);
    for entry in entries.chunks(usize::from(count) + 1) {
        match (address, &entry[1..]) {
            (register::TORQUE_ENABLE, [0 | 1]) => {}
            (register::TORQUE_LIMIT, &[low, high]) => assert!(word(low, high) <= MAX_TORQUE),
            (register::GOAL_POSITION, &[low, high]) => assert!(word(low, high) < 4096),
            (register::ACCELERATION, &[0, low, high, 0, 0, 0, 0, torque_low, torque_high]) => {
                assert!(word(low, high) < 4096 && word(torque_low, torque_high) <= MAX_TORQUE);
            }
            other => panic!("a write of {other:?}"),
        }
    }
}
