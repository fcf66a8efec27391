//! The image's stack, with as many joints as it takes.

use saccade_link::{Command, Config, Connection, Session};
use saccade_protocol::*;
use saccade_support::files;

use super::*;
use crate::Preset;
use crate::line::PacketLoss;
use crate::servo::ServoBus;
use crate::servo::tests::{STILL, servo};

const MOTION: JointLimits =
    JointLimits { min: -1_000_000, max: 1_000_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
const RAM_START: usize = 0x2000_0000;
/// What the start-up code fills the stack with.
const PAINT: u8 = 0xcc;
/// The most that an interrupt adds, which may not have come at the deepest state.
const INTERRUPT_BYTES: usize = 150;

struct Bench {
    qemu: Qemu,
    bus: ServoBus,
    wires: Wires,
    session: Session,
    started: Instant,
}

impl Bench {
    /// It tolerates a machine that stalls, and fails only if the emulator hangs.
    fn until(&mut self, mut done: impl FnMut(&mut Session, Duration) -> bool) {
        while !done(&mut self.session, self.started.elapsed()) {
            let (now, Self { qemu, bus, wires, session, .. }) = (self.started.elapsed(), &mut *self);
            assert!(now < Duration::from_secs(120), "{}", session.explain_status());
            if now.as_millis().is_multiple_of(10) {
                let _ = session.send_present_pose();
            }
            while let Some(frame) = session.next_frame(now, &mut [0; MAX_FRAME_BYTES]) {
                wires.from_host.extend(frame);
            }
            qemu.tick(now, wires).unwrap();
            let Wires { to_host, to_bus, .. } = std::mem::take(wires);
            session.receive(now, &to_host);
            bus.transfer(&to_bus, &mut PacketLoss::new(0), &mut wires.from_bus);
            std::thread::sleep(POLL);
        }
    }

    fn deepest(&mut self, stack_bytes: usize, name: &str) -> usize {
        let request = format!("pmemsave {RAM_START} {stack_bytes} \"{name}\"\n");
        self.qemu.monitor.exchange(request.as_bytes(), &mut Vec::new()).unwrap();
        let path = self.qemu.folder.path().join(name);
        self.until(|_, _| path.metadata().is_ok_and(|file| file.len() == stack_bytes as u64));
        stack_bytes - std::fs::read(path).unwrap().iter().take_while(|&&byte| byte == PAINT).count()
    }
}

#[test]
fn a_quarter_of_the_stack_is_spare_with_sixteen_joints() {
    let image = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/firmware/saccade-stm32f405.elf");
    // The vector table starts with the top of the stack.
    let top = u32::from_le_bytes(*std::fs::read(image.with_extension("bin")).unwrap().first_chunk().unwrap());
    let (stack_bytes, ids) = (top as usize - RAM_START, 1..=MAX_JOINTS as u8);
    let joint = |id| JointProvision::new(Actuator::Feetech(FeetechServo::sts3215(id, 2048)), SafetyLimits::new(MOTION));
    let provision = Provision::new(&ids.clone().map(joint).collect::<Vec<_>>()).unwrap();
    let mut servos: Vec<_> = ids.clone().map(|id| servo(Preset::Stock, id, 2048)).collect();
    servos.iter_mut().for_each(|servo| _ = servo.step(&STILL, 0.001));
    let names = ids.map(|id| (id.to_string(), MOTION));
    let config = Config::new(names, provision.calibration_hash(), Duration::from_millis(100)).unwrap();
    let mut bench = Bench {
        qemu: Qemu::start(&files::native_folder().join("qemu/qemu-system-arm"), &image, Some(&provision)).unwrap(),
        bus: ServoBus::new(servos, true),
        wires: Wires::default(),
        session: Session::new(config.clone().with_nonce(1), Duration::ZERO),
        started: Instant::now(),
    };

    bench.until(|session, now| session.check(now) == Ok(Connection::Ready));
    bench.session.tighten(&[SafetyLimits { max_torque: 500, ..SafetyLimits::new(MOTION) }; MAX_JOINTS]).unwrap();
    bench.session.command(bench.started.elapsed(), Command::Arm).unwrap();
    bench.until(|session, now| {
        if matches!(session.outcome(now), Some(Err(_))) {
            let _ = session.command(now, Command::Arm);
        }
        session.status().is_some_and(|status| status.powered)
    });
    bench.session.request_servos();
    bench.session.request_events().unwrap();
    let armed = bench.started.elapsed() + Duration::from_secs(1);
    bench.until(|session, now| session.servo_settings().is_some() && session.events().is_some() && now > armed);
    let first = bench.deepest(stack_bytes, "provisioned");

    bench.qemu.reset(Duration::ZERO).unwrap();
    bench.until(|session, now| session.check(now).is_err());
    bench.session = Session::new(config.with_nonce(2), bench.started.elapsed());
    bench.until(|session, now| session.check(now) == Ok(Connection::Ready));
    let deepest = first.max(bench.deepest(stack_bytes, "restarted"));
    println!("{deepest} of {stack_bytes} bytes of stack were used");
    assert!(deepest > stack_bytes / 2 && deepest + INTERRUPT_BYTES <= stack_bytes * 3 / 4);
}
