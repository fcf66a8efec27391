use proptest::prelude::*;
use saccade_contract::{ActionMapping, PolicyFile, PolicyMetadata, ReferenceCase};

use crate::{contract, seeded};

fn metadata() -> PolicyMetadata {
    let case = ReferenceCase {
        images: vec![(0..12).collect()],
        state: vec![0.1; 4],
        action: vec![0.3, -1.0],
        ..ReferenceCase::default()
    };
    PolicyMetadata { task: Some("{}".to_owned()), ..PolicyMetadata::new(contract(), vec![case]) }
}

/// A model with nothing but its IR version.
fn file_of(metadata: &PolicyMetadata) -> Vec<u8> {
    metadata.attach_to(vec![0x08, 8])
}

fn read(bytes: &[u8]) -> Result<PolicyFile, String> {
    PolicyFile::from_bytes(bytes.to_vec(), "mine.onnx".as_ref()).map_err(|error| error.to_string())
}

fn in_format(digit: u8, metadata: &PolicyMetadata) -> Vec<u8> {
    let mut file = file_of(metadata);
    let version = file.windows(10).rposition(|bytes| bytes == b"\"format\":2").unwrap() + 9;
    file[version] = digit;
    file
}

fn fixture(name: &str) -> PolicyFile {
    PolicyFile::load(&crate::fixture(name)).unwrap()
}

#[test]
fn metadata_reads_back_exactly() {
    assert_eq!(read(&file_of(&metadata())).unwrap().metadata(), &metadata());
}

#[test]
fn a_policy_of_format_1_still_opens() {
    let file = fixture("policy-1.onnx");
    let contract = file.contract();
    assert_eq!((contract.robot.as_deref(), contract.control_period), (Some("so101"), 0.05));
    assert_eq!((contract.joints[5].name.as_str(), contract.cameras[0].shape()), ("gripper", [64, 64, 3]));
    let max_step = vec![0.06, 0.06, 0.06, 0.06, 0.06, 0.2];
    assert_eq!(contract.action, ActionMapping::JointDelta { max_step, max_lead: vec![0.2] });
    assert_eq!((contract.camera_delay, file.metadata().reference.len()), ([0.0, 0.1], 4));
}

#[test]
fn a_policy_of_format_1_gets_its_servos_from_its_task_and_robot() {
    let [bare, described] = ["policy-1.onnx", "policy-1-robot.onnx"].map(fixture);
    for file in [&bare, &described] {
        assert_eq!(file.contract().max_torque, [1.0, 1.0, 1.0, 1.0, 1.0, 0.2]);
    }
    assert_eq!(bare.contract().trained_gain(0), None);
    assert_eq!(described.contract().servo_gain, [[0.7 * 17.8, 1.3 * 17.8]; 6]);
}

#[test]
fn a_task_that_extends_another_is_migrated_as_training_read_it() {
    let base =
        "robot.max_torque = { default = 0.5, pan = 0.25 }\ndynamics = [{ term = 'servo_gain', scale = [0.5, 2] }]";
    let released = fixture("policy-1-robot.onnx").metadata().robot.clone().unwrap();
    let migrated = |own: &str| {
        let mut metadata = metadata();
        metadata.task = Some(serde_json::json!({ "definition": own, "bases": [base] }).to_string());
        metadata.robot = Some(released.replace("shoulder_pan", "pan").replace("shoulder_lift", "tilt"));
        read(&in_format(b'1', &metadata))
            .map(|file| (file.contract().max_torque.clone(), file.contract().servo_gain[0]))
    };
    assert_eq!(migrated("robot.start_spread = 0"), Ok((vec![0.5, 0.25], [8.9, 35.6])));
    assert_eq!(migrated("Robot.max_torque = 1\ndynamics = []"), Ok((vec![1.0; 2], [17.8; 2])));
    let added = migrated("more_dynamics = [{ term = 'servo_gain', scale = [0.25, 1] }]");
    assert_eq!(added, Ok((vec![0.5, 0.25], [4.45, 17.8])));
    assert!(migrated("robot = ").unwrap_err().contains("its torque limits are not known"));
}

#[test]
fn a_policy_of_format_2_still_opens() {
    let file = fixture("policy-2.onnx");
    let contract = file.contract();
    assert_eq!((contract.trained_torque(5), contract.trained_gain(1)), (0.2, Some([0.3 * 17.8, 1.3 * 17.8])));
}

#[test]
fn a_file_cut_off_anywhere_is_refused_by_name() {
    let whole = file_of(&metadata());
    for length in 0..whole.len() {
        let message = read(&whole[..length]).unwrap_err();
        assert!(message.starts_with("mine.onnx") && message.contains("cut off"), "{length}: {message}");
    }
}

#[test]
fn a_newer_or_inconsistent_file_says_so() {
    assert!(read(&in_format(b'9', &metadata())).unwrap_err().contains("from a newer saccade"));

    let mut narrow = metadata();
    narrow.reference[0].state.pop();
    assert!(read(&file_of(&narrow)).unwrap_err().contains("do not have the sizes"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_is_refused_or_has_a_usable_contract(at: prop::sample::Index, byte: u8) {
        let mut bytes = file_of(&metadata());
        *at.get_mut(&mut bytes) = byte;
        match read(&bytes) {
            Ok(file) => prop_assert_eq!(file.contract().check(), Ok(())),
            Err(message) => prop_assert!(message.starts_with("mine.onnx"), "{message}"),
        }
    }
}
