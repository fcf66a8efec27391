//! The link's frame decoder, in both directions, and the controller behind it.

#![no_main]

use std::fmt::Debug;

use libfuzzer_sys::fuzz_target;
use saccade_firmware::{Board, Boot, Controller, RamStorage};
use saccade_protocol::*;

const CRC_32C: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);

// A fuzzer would never find a checksum, so a run may ask to be sealed into an intact frame.
fuzz_target!(|runs: Vec<(bool, &[u8])>| {
    let wire: Vec<u8> = runs.iter().flat_map(|&(sealed, run)| if sealed { seal(run) } else { run.to_vec() }).collect();
    decode(&wire, HostMessage::Stop);
    decode(&wire, ControllerMessage::BlockStaged(1));
    obey(&wire);
});

fn seal(body: &[u8]) -> Vec<u8> {
    let checked = [body, &CRC_32C.checksum(body).to_le_bytes()].concat();
    let mut encoded = vec![0; cobs::max_encoding_length(checked.len())];
    let length = cobs::encode(&checked, &mut encoded);
    [&[0], &encoded[..length], &[0]].concat()
}

/// Whatever decodes must survive a round trip, and no input may cost the frame that follows it.
fn decode<M: Message + Debug + PartialEq>(wire: &[u8], follower: M) {
    let mut decoder = Decoder::default();
    for frame in wire.iter().filter_map(|&byte| decoder.push::<M>(byte)?.ok()) {
        assert_eq!(last_frame(&mut Decoder::default(), frame.encode(&mut [0; MAX_FRAME_BYTES])), Some(frame));
    }
    let follower = Frame::new(1, 2, follower);
    assert_eq!(last_frame(&mut decoder, follower.encode(&mut [0; MAX_FRAME_BYTES])), Some(follower));
}

fn last_frame<M: Message>(decoder: &mut Decoder, wire: &[u8]) -> Option<Frame<M>> {
    wire.iter().filter_map(|&byte| decoder.push(byte)).last()?.ok()
}

/// The controller must answer in whole frames. Its servo is silent, so nothing may arm it.
fn obey(wire: &[u8]) {
    let motion = JointLimits { min: -1_000_000, max: 1_000_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
    let joint = JointProvision::new(Actuator::Feetech(FeetechServo::sts3215(1, 2048)), SafetyLimits::new(motion));
    let storage = RamStorage::holding(&Provision::new(&[joint]).unwrap());
    // A boot id of zero makes the first link id 1, which the fuzzer can find.
    let mut controller = Controller::new(Board::new(Boot::new(0, ResetCause::PowerOn)), storage);
    for (step, bytes) in (1..).zip(wire.chunks(32)) {
        let now = McuTime(step * 20_000);
        controller.receive_from_host(now, bytes);
        controller.tick(now, false);
        while let Some(answer) = controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]) {
            assert!(last_frame::<ControllerMessage>(&mut Decoder::default(), answer).is_some());
        }
        assert!(!controller.status().powered);
    }
}
