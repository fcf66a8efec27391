//! Storing a block, and finding it again after a restart.

use saccade_firmware::{RamStorage, SLOT_BYTES, Slot, Storage};
use saccade_protocol::*;

use crate::bench::*;

/// Erases a slot to ones and programs it, byte by byte, until its power fails.
#[derive(Clone)]
struct Flash {
    slots: [[u8; SLOT_BYTES]; 2],
    steps_left: usize,
    writes: u32,
}

impl Flash {
    fn new() -> Self {
        Self { slots: [[0xff; SLOT_BYTES]; 2], steps_left: usize::MAX, writes: 0 }
    }

    fn hash_after_restart(&mut self) -> Option<u32> {
        let welcome = Bench::with_storage(self).hello();
        (welcome.joint_count > 0).then_some(welcome.calibration_hash)
    }
}

impl Storage for Flash {
    fn read(&mut self, slot: Slot, offset: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.slots[slot as usize][offset..][..bytes.len()]);
    }

    fn write(&mut self, slot: Slot, bytes: &[u8; SLOT_BYTES]) {
        self.writes += 1;
        let steps = [0xff; SLOT_BYTES].iter().enumerate().chain(bytes.iter().enumerate());
        steps.take(self.steps_left).for_each(|(offset, byte)| self.slots[slot as usize][offset] = *byte);
    }
}

fn block(provision: &Provision) -> Vec<u8> {
    provision.to_block(&mut [0; MAX_BLOCK_BYTES]).to_vec()
}

fn part(offset: usize, bytes: &[u8]) -> HostMessage {
    HostMessage::StageBlock(BlockPart { offset: offset as u16, bytes: bytes.try_into().unwrap() })
}

fn stage(bench: &mut Bench<impl Storage>, block: &[u8]) {
    for (offset, bytes) in (0..).step_by(50).zip(block.chunks(50)) {
        assert_eq!(bench.ask(part(offset, bytes)), Some(ControllerMessage::BlockStaged((offset + bytes.len()) as u16)));
    }
}

fn store(bench: &mut Bench<impl Storage>, block: &[u8]) -> Result<u32, Reason> {
    stage(bench, block);
    match bench.ask(HostMessage::StoreBlock(block.len() as u16)).unwrap() {
        ControllerMessage::BlockStored(hash) => Ok(hash),
        other => Err(refusal(other).reason),
    }
}

fn with_grip(max_torque: u16) -> Provision {
    let mut provision = arm();
    provision.joints[2].limits.max_torque = max_torque;
    provision
}

#[test]
fn an_unprovisioned_board_answers_but_arms_only_once_provisioned() {
    let mut bench = Bench::with_storage(RamStorage::empty());
    assert_eq!((bench.hello().joint_count, bench.controller.bus_baud()), (0, None));
    assert_eq!(bench.arm().unwrap().reason, Reason::Unprovisioned);
    assert_eq!(
        bench.ask(HostMessage::ReadBlock(0)),
        Some(ControllerMessage::Block(BlockPart { offset: 0, bytes: [].into() }))
    );

    assert_eq!(store(&mut bench, &block(&arm())), Ok(arm().calibration_hash()));
    assert_eq!(
        (bench.state(), bench.controller.bus_baud()),
        ((State::Disarmed, Cause::Provisioned, None), Some(1_000_000))
    );
    let welcome = bench.hello();
    assert_eq!((welcome.joint_count, welcome.limits_hash), (3, limits_hash([MOTION; 3])));
    assert_eq!(bench.armed().torques_on(), [true; 3]);
}

#[test]
fn a_board_provisioned_by_the_first_release_keeps_its_limits() {
    let hex = include_str!("../../../protocol/tests/golden/block.hex").trim_end();
    let block = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
    let mut flash = Flash::new();
    // Generation 0, and its complement.
    let slot = [0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff].into_iter().chain(block);
    flash.slots[0].iter_mut().zip(slot).for_each(|(place, byte)| *place = byte);

    let mut bench = Bench::with_storage(&mut flash);
    assert_eq!((bench.hello().joint_count, bench.hello().calibration_hash), (2, 0x72b2_5d17));
    let Some(ControllerMessage::Limits(report)) = bench.ask(HostMessage::ReadLimits(0)) else { panic!() };
    assert_eq!((report.hard.motion.max, report.hard.max_torque, report.hard.min_voltage), (1_500_000, 500, 6_000));
    assert_eq!(flash.writes, 0);
}

#[test]
fn a_block_is_stored_only_while_disarmed() {
    let new = block(&with_grip(1000));
    for command in [HostMessage::Ping, HostMessage::Pause, HostMessage::Disarm, HostMessage::Stop] {
        let mut bench = Bench::new().armed();
        bench.send(command);
        assert_eq!(store(&mut bench, &new), Err(Reason::WrongState));
        assert_eq!(bench.hello().calibration_hash, arm().calibration_hash());
    }

    let mut bench = Bench::new();
    stage(&mut bench, &new);
    bench.stop_button = true;
    assert_eq!(bench.ask(HostMessage::StoreBlock(new.len() as u16)).map(refusal).unwrap().reason, Reason::WrongState);
}

#[test]
fn a_bad_block_leaves_the_old_one() {
    let mut damaged = block(&with_grip(1000));
    damaged[20] ^= 1;
    let mut foreign = arm();
    foreign.joints[1].actuator =
        Actuator::Pwm(PwmServo { channel: 3, zero_pulse_us: 1500, nanoseconds_per_radian: 1, rest: 0 });
    let cases = [
        (damaged, Reason::BadBlock),
        (block(&arm())[..60].to_vec(), Reason::BadBlock),
        ([block(&with_grip(1000)), vec![0]].concat(), Reason::BadBlock),
        (block(&with_grip(1001)), Reason::BadBlock),
        (block(&foreign), Reason::NoSuchOutput),
    ];
    for (block, reason) in cases {
        let mut bench = Bench::new();
        assert_eq!(store(&mut bench, &block), Err(reason));
        assert_eq!(bench.hello().calibration_hash, arm().calibration_hash());
    }
    assert_eq!(Bench::with_storage(RamStorage::holding(&foreign)).hello().joint_count, 0);
}

#[test]
fn parts_must_leave_no_gap_and_fit() {
    let mut bench = Bench::new();
    stage(&mut bench, &[0; MAX_BLOCK_BYTES]);
    assert_eq!(bench.ask(part(MAX_BLOCK_BYTES, &[0])).map(refusal).unwrap().reason, Reason::BadBlock);
    assert_eq!(bench.ask(part(10, &[0])), Some(ControllerMessage::BlockStaged(11)));
    assert_eq!(bench.ask(part(12, &[0])).map(refusal).unwrap().reason, Reason::BadBlock);
}

#[test]
fn the_newest_block_is_found_and_an_unchanged_one_is_not_written_again() {
    let mut flash = Flash::new();
    for (max_torque, writes) in [(100, 1), (200, 2), (200, 2), (300, 3), (100, 4)] {
        let hash = store(&mut Bench::with_storage(&mut flash), &block(&with_grip(max_torque))).unwrap();
        assert_eq!((flash.hash_after_restart(), flash.writes), (Some(hash), writes));
    }
}

#[test]
fn a_write_torn_at_any_byte_leaves_the_old_block_or_none() {
    let new = with_grip(999);
    let whole = SLOT_BYTES + 8 + block(&new).len();
    let mut flash = Flash::new();
    for earlier in 0..3 {
        let old = flash.hash_after_restart();
        for steps_left in (0..150).chain(SLOT_BYTES..=whole) {
            let mut torn = Flash { steps_left, ..flash.clone() };
            let stored = store(&mut Bench::with_storage(&mut torn), &block(&new));
            let expected = if steps_left == whole { Ok(new.calibration_hash()) } else { Err(Reason::StorageFailed) };
            assert_eq!((stored, torn.hash_after_restart()), (expected, expected.ok().or(old)), "{steps_left} steps");
        }
        store(&mut Bench::with_storage(&mut flash), &block(&with_grip(100 + earlier))).unwrap();
    }
}
