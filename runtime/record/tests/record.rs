//! Recordings written and read back, on good disks and bad.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use saccade_contract::{
    ActionMapping, Body, BodyJoint, Contract, Geometry, Intrinsics, Joint, ObservationTerm, PolicyCamera, Pose, Robot,
    RobotCamera, Shape,
};
use saccade_record::{CameraFrame, Decision, Level, Outcome, Reader, Recorder, Setup, Step};

fn setup() -> Setup {
    let joints = vec![Joint::new("upper arm", [-2.0, 2.0], 2.0, 20.0)];
    let mut contract = Contract::new(0.05, ActionMapping::JointDelta { max_step: vec![0.1], max_lead: vec![0.2] });
    (contract.robot, contract.joints, contract.start_pose) = (Some("lever".to_owned()), joints.clone(), vec![0.0]);
    contract.observation = vec![ObservationTerm::new(saccade_contract::Quantity::JointPosition)];
    let mut robot = Robot::new("lever", "/dev/ttyACM0", joints);
    for (name, side) in [("front", 8), ("hand/left", 4)] {
        let lens = Intrinsics::pinhole(side, side, 1.0);
        contract.cameras.push(PolicyCamera::new(name, lens.clone(), Pose::IDENTITY));
        robot.cameras.push(RobotCamera::new(name, "http://127.0.0.1:8080/", Pose::IDENTITY, lens));
    }
    robot.cameras[1].parent = Some("arm".to_owned());
    let mut arm = Body::new("arm", Pose::IDENTITY);
    arm.hinge = Some(BodyJoint::new("upper arm".to_owned(), [0.0, 1.0, 0.0]));
    let geometry = Geometry::Capsule { radius: 0.02, half_length: 0.1 };
    arm.shapes.push(Shape { geometry, pose: Pose::IDENTITY, colour: [200, 160, 40] });
    robot.bodies.push(arm);
    Setup::new(contract, robot)
}

/// Every third step has no decision. No number here has a short decimal form.
fn step(index: u64) -> Step {
    let fraction = (index as f64 + 1.0) / 7.0;
    let frames = [192, 48].map(|bytes| {
        let mut frame = CameraFrame::default();
        (frame.sequence, frame.age_ms) = (2 * index, fraction);
        frame.image = (0..bytes).map(|byte| (byte * (index + 1)) as u8).collect();
        frame
    });
    let mut decision = Decision::default();
    (decision.step, decision.previous_goal) = (index, vec![fraction / 3.0]);
    (decision.state, decision.action) = (vec![fraction as f32], vec![-1e-9 / fraction as f32]);
    (decision.image_ms, decision.inference_ms, decision.compute_ms) = (fraction, 2.0 * fraction, 4.0 * fraction);

    let mut step = Step::default();
    (step.index, step.time, step.episode) = (index, fraction, index / 3);
    (step.position, step.target, step.goal) = (vec![fraction], vec![-fraction], vec![fraction / 11.0]);
    (step.firmware_state, step.frames) = ("active".to_owned(), frames.into());
    step.decision = (!index.is_multiple_of(3)).then_some(decision);
    step
}

fn record(path: &Path, steps: u64) {
    let mut recorder = Recorder::create(path, setup()).unwrap();
    recorder.event(0.0, Level::Info, "armed");
    (0..steps).for_each(|index| recorder.step(|spare| *spare = step(index)));
    let outcome = recorder.finish(9.0, Level::Info, "done");
    assert_eq!((outcome.started, outcome.dropped, outcome.failure), (steps > 0, 0, None));
}

fn read(path: &Path) -> Vec<Step> {
    let reader = Reader::open(path).unwrap();
    assert_eq!(reader.setup(), &setup());
    reader.collect::<Result<_, _>>().unwrap()
}

#[test]
fn steps_come_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.rrd");
    record(&path, 40);
    assert_eq!(read(&path), (0..40).map(step).collect::<Vec<_>>());
    let mut reader = Reader::open(&path).unwrap();
    reader.by_ref().for_each(drop);
    let events: Vec<_> = reader.events().iter().map(|event| (event.time, &*event.text)).collect();
    assert_eq!(events, [(0.0, "armed"), (9.0, "done")]);
}

/// The fixture stands for users' old recordings: when this fails, fix the reader and keep the file.
/// It has no index, like the recording of a long or killed run.
#[test]
fn a_recording_of_format_1_still_reads() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1.rrd");
    let reader = Reader::open(&path).unwrap();
    // The contract and the robot file keep the format numbers that they were written with.
    assert_eq!(format!("{:?}", reader.setup()), format!("{:?}", setup()).replace("format: 2", "format: 1"));
    assert_eq!(reader.collect::<Result<Vec<_>, _>>().unwrap(), (0..4).map(step).collect::<Vec<_>>());
}

#[test]
fn a_recording_cut_anywhere_gives_only_true_steps() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.rrd");
    record(&path, 4);
    let whole = fs::read(&path).unwrap();
    let (mut refused, mut recovered) = (0, 0);
    for kept in (0..whole.len()).rev().step_by(499) {
        fs::write(&path, &whole[..kept]).unwrap();
        let Ok(reader) = Reader::open(&path) else {
            refused += 1;
            continue;
        };
        for (index, found) in (0..).zip(reader) {
            assert_eq!(found, Ok(step(index)));
            recovered += 1;
        }
    }
    assert!(refused > 0 && recovered > 0, "{refused} refused, {recovered} recovered");
}

#[test]
fn what_is_not_a_recording_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("text.rrd"), "format = 1\n".repeat(20)).unwrap();
    fs::write(folder.path().join("empty.rrd"), "").unwrap();
    for name in ["text.rrd", "empty.rrd", "absent.rrd", ""] {
        let path = folder.path().join(name);
        let message = Reader::open(&path).err().unwrap().to_string();
        assert!(message.contains(path.to_str().unwrap()), "{message}");
    }

    let path = folder.path().join("misfit.rrd");
    let (mut recorder, mut misfit) = (Recorder::create(&path, setup()).unwrap(), step(1));
    misfit.goal.clear();
    recorder.step(|spare| *spare = misfit);
    recorder.finish(1.0, Level::Info, "done");
    let steps: Vec<_> = Reader::open(&path).unwrap().collect();
    assert!(matches!(&steps[..], [Err(error)] if error.to_string().contains("does not fit")), "{steps:?}");

    let mut jointless = setup();
    jointless.contract.joints.clear();
    let mut recorder = Recorder::create(&path, jointless).unwrap();
    recorder.step(|spare| *spare = step(0));
    recorder.finish(1.0, Level::Info, "done");
    assert!(Reader::open(&path).err().unwrap().to_string().contains("in its contract, it has no joints"));
}

#[test]
fn a_run_that_never_starts_leaves_the_path_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.rrd");
    record(&path, 0);
    assert!(!path.exists());
    record(&path, 2);
    record(&path, 0);
    assert_eq!(read(&path).len(), 2);
    record(&path, 1);
    assert_eq!(read(&path).len(), 1);
}

#[test]
fn a_path_that_cannot_be_written_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("folder.rrd")).unwrap();
    for (name, cause) in [("absent/run.rrd", "cannot be written"), ("folder.rrd", "a folder"), ("policy.onnx", ".rrd")]
    {
        let message = Recorder::create(&folder.path().join(name), setup()).err().unwrap().to_string();
        assert!(message.contains(name) && message.contains(cause), "{message}");
    }
}

/// Stalls while the test holds its lock, and is full at `capacity`.
struct Disk {
    bytes: Arc<Mutex<Vec<u8>>>,
    capacity: usize,
}

impl Write for Disk {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock().unwrap();
        if bytes.len() + data.len() > self.capacity {
            return Err(io::Error::other("the disk is full"));
        }
        bytes.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Has `log` run while the disk is stalled. Returns the steps that are on the disk in the end.
fn record_while_stalled(log: impl FnOnce(&mut Recorder)) -> (Outcome, Vec<Step>) {
    let bytes = Arc::new(Mutex::new(Vec::new()));
    let stall = bytes.lock().unwrap();
    let mut recorder = Recorder::to_writer(Disk { bytes: bytes.clone(), capacity: usize::MAX }, setup()).unwrap();
    log(&mut recorder);
    drop(stall);
    let (outcome, file) = (recorder.finish(200.0, Level::Error, "stopped"), tempfile::NamedTempFile::new().unwrap());
    fs::write(file.path(), &*bytes.lock().unwrap()).unwrap();
    (outcome, read(file.path()))
}

#[test]
fn a_stalled_disk_drops_and_counts_steps_without_blocking() {
    let (outcome, kept) =
        record_while_stalled(|recorder| (0..1000).for_each(|at| recorder.step(|spare| *spare = step(at))));
    assert!((64..=65).contains(&kept.len()), "{}", kept.len());
    assert!(kept.iter().all(|found| *found == step(found.index)));
    assert_eq!((outcome.dropped, outcome.failure), (1000 - kept.len() as u64, None));
}

#[test]
fn a_flood_of_events_during_a_stall_costs_no_step() {
    let (outcome, kept) = record_while_stalled(|recorder| {
        recorder.step(|spare| *spare = step(0));
        (0..1000).for_each(|_| recorder.event(0.0, Level::Warning, "again"));
        (1..64).for_each(|index| recorder.step(|spare| *spare = step(index)));
    });
    assert_eq!(kept, (0..64).map(step).collect::<Vec<_>>());
    assert_eq!((outcome.dropped, outcome.failure), (1000 - 128, None));
}

#[test]
fn a_full_disk_is_reported() {
    let mut recorder = Recorder::to_writer(Disk { bytes: Arc::default(), capacity: 2000 }, setup()).unwrap();
    (0..10).for_each(|index| recorder.step(|spare| *spare = step(index)));
    let outcome = recorder.finish(2.0, Level::Info, "done");
    assert_eq!(outcome.dropped, 11);
    assert!(outcome.failure.as_ref().is_some_and(|cause| cause.contains("the disk is full")), "{outcome:?}");
}

#[test]
fn a_viewer_that_never_answers_costs_no_allocation_and_its_drops_are_counted() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut recorder = Recorder::to_viewer(&silent.local_addr().unwrap().to_string(), setup()).unwrap();
    let allocations = allocation_counter::measure(|| {
        for _ in 0..100_000 {
            recorder.step(|spare| spare.decision.as_mut().unwrap().state.copy_from_slice(&[1.0]));
        }
    });
    assert_eq!(allocations.count_total, 0);
    let outcome = recorder.finish(1.0, Level::Info, "done");
    assert!(outcome.dropped > 0 && outcome.failure.is_some(), "{outcome:?}");
}

#[test]
fn a_cameras_password_is_not_recorded() {
    let Setup { contract, mut robot, .. } = Reader::open("fixtures/format-1.rrd".as_ref()).unwrap().setup().clone();
    for (source, recorded) in [
        ("http://cam:81/video.cgi?user=ann&pwd=secret", "http://cam:81/video.cgi"),
        ("http://ann:se@cret@cam/stream", "http://cam/stream"),
        ("http://ann:se?cret@cam/stream", "http://"),
        ("/dev/video0", "/dev/video0"),
    ] {
        robot.cameras[0].source = source.to_owned();
        assert_eq!(Setup::new(contract.clone(), robot.clone()).robot.cameras[0].source, recorded);
    }
}
