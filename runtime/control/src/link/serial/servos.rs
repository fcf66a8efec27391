//! Preflight checks of each servo's identity and health.

use saccade_contract::{Actuator, Joint, Servo, from_microradians};
use saccade_firmware::feetech::register::PHASE_ZERO_IS_FASTEST;
use saccade_link::Session;
use saccade_protocol::{ServoFaults, ServoHealth, ServoIdentity};

use crate::{Finding, Job, Level};

/// Real arms travel some 10° beyond their models. Twice that means a wrong zero.
const MAX_OVERTRAVEL: f64 = 0.35;
/// Users have traced bad replies on the bus to this version, and cured them with the next.
const SUSPECT_FIRMWARE: (u8, u8) = (3, 9);

/// Whether the controller has described every bus servo that answers it.
pub(super) fn are_identified(job: &Job, session: &Session) -> bool {
    let (Some(health), Some(settings)) = (session.health(), session.servo_settings()) else { return false };
    let identities = session.servos().unwrap_or_default();
    let is_on_bus = |servo: &Servo| matches!(servo.actuator, Actuator::Feetech { .. });
    let mut servos = job.robot.joints.iter().zip(&health.servos).zip(identities).zip(settings);
    servos.all(|(((joint, health), identity), settings)| {
        identity.is_some() && settings.is_some()
            || !health.answering
            || !job.robot.servo(&joint.name).is_some_and(is_on_bus)
    })
}

pub(super) fn findings(job: &Job, session: &Session) -> Vec<Finding> {
    let mut findings = Vec::new();
    let readings = session.telemetry().map_or(&[][..], |telemetry| &telemetry.value.joints);
    let healths = session.health().map_or(&[][..], |health| &health.servos);
    let identities = session.servos().unwrap_or_default();
    for (index, ((joint, &health), reading)) in job.robot.joints.iter().zip(healths).zip(readings).enumerate() {
        let Some(servo) = job.robot.servo(&joint.name) else { continue };
        let identity = identities.get(index).copied().flatten();
        let phase = session.servo_settings().and_then(|all| Some((*all.get(index)?)?.phase));
        let angle = from_microradians(reading.position);
        findings.extend(ServoCheck { joint, servo, health, identity, phase, angle }.findings());
    }

    findings.extend(super::settings::findings(job, session));

    let mut versions: Vec<_> =
        identities.iter().flatten().map(|servo| (servo.firmware_major, servo.firmware_minor)).collect();
    versions.sort_unstable();
    versions.dedup();
    if versions.len() > 1 || versions.contains(&SUSPECT_FIRMWARE) {
        let versions: Vec<_> = versions.iter().map(|(major, minor)| format!("{major}.{minor}")).collect();
        let message =
            format!("the servos run firmware {}; 3.9 and mixtures are known for bad replies", versions.join(" and "));
        let remedy = "update them all to 3.10 or later with Feetech's own program";
        findings.push(Finding::new("servo_firmware", Level::Warning, message, remedy));
    }
    findings
}

struct ServoCheck<'a> {
    joint: &'a Joint,
    servo: &'a Servo,
    health: ServoHealth,
    identity: Option<ServoIdentity>,
    phase: Option<u8>,
    angle: f64,
}

impl ServoCheck<'_> {
    /// A summary, and then each problem.
    fn findings(&self) -> Vec<Finding> {
        let Self { joint, servo, health, identity, phase, angle } = *self;
        let Actuator::Feetech { id, model, .. } = servo.actuator else {
            let message = format!("`{}` reports nothing: it jumps to its rest pose at arming", joint.name);
            return vec![Finding::new("servo_blind", Level::Warning, message, "put it there by hand first")];
        };
        let name = format!("servo {id} (`{}`)", joint.name);
        let error =
            |check, problem: &str, remedy: &str| Finding::new(check, Level::Error, format!("{name} {problem}"), remedy);
        if !health.answering {
            return vec![error("servo_missing", "does not answer", "check its cable, its id and the motor supply")];
        }

        let (has, degrees) = (|fault: ServoFaults| health.faults.contains(fault), health.temperature.unwrap_or(0));
        let [low, high] = joint.range;
        let mut problems = Vec::new();
        let mut report = |check, problem: &str, remedy: &str| problems.push(error(check, problem, remedy));
        if let Some(problem) = self.voltage_problem() {
            report("servo_voltage", &problem, "use the supply that the servos are made for");
        }
        if has(ServoFaults::MODEL) {
            report("servo_model", &format!("is not model {model}"), "correct its `id` or `model` in the robot file");
        }
        if has(ServoFaults::MODE) {
            let (problem, remedy) = match (identity, phase) {
                (Some(ServoIdentity { mode: 1.., .. }), _) => ("is not in position mode", "write 0 to its register 33"),
                (_, Some(phase)) if phase & PHASE_ZERO_IS_FASTEST == 0 => {
                    ("takes a goal speed of 0 for a stop", "set bit 3 of its register 18, Phase")
                }
                _ => ("ignores its torque settings", "switch the motor supply off and on"),
            };
            report("servo_mode", problem, remedy);
        }
        if has(ServoFaults::MULTI_TURN) {
            report("servo_mode", "counts whole turns", "clear bit 4 of its register 18, and find its zero again");
        }
        if has(ServoFaults::OVERHEAT) || f64::from(degrees) > servo.max_temperature {
            report("servo_temperature", &format!("is too hot, at {degrees} °C"), "let it cool, and lighten its load");
        }
        if has(ServoFaults::OVERLOAD) || has(ServoFaults::OVERCURRENT) {
            report("servo_fault", "reports an overload", "free the joint, and switch the motor supply off and on");
        }
        if has(ServoFaults::ENCODER) {
            report("servo_fault", "has a failed position sensor", "replace the servo");
        }
        if !(low - MAX_OVERTRAVEL..=high + MAX_OVERTRAVEL).contains(&angle) {
            let problem = format!("reads {angle:.2} rad, far outside its range of {low:.2} to {high:.2}");
            report("joint_range", &problem, "correct its `zero_tick` or `reversed` in the robot file");
        }

        let mut facts =
            Vec::from_iter(identity.map(|ServoIdentity { model, firmware_major, firmware_minor, mode, .. }| {
                format!("model {model}, firmware {firmware_major}.{firmware_minor}, mode {mode}")
            }));
        facts.extend(health.voltage.map(|millivolts| format!("{:.1} V", volts(millivolts))));
        facts.extend(self.rating().map(|[low, high]| format!("rated {low:.1} to {high:.1} V")));
        facts.extend(health.temperature.map(|degrees| format!("{degrees} °C")));
        facts.push(format!("at {angle:.2} rad, fault bits {:#04x}", health.faults.bits()));
        let summary = Finding::good("servo", format!("{name} answers: {}", facts.join(", ")));
        [vec![summary], problems].concat()
    }

    fn rating(&self) -> Option<[f64; 2]> {
        self.identity.map(|own| [own.min_voltage, own.max_voltage].map(volts))
    }

    fn voltage_problem(&self) -> Option<String> {
        let (supply, is_flagged) = (volts(self.health.voltage?), self.health.faults.contains(ServoFaults::VOLTAGE));
        let broken = [(self.servo.voltage, "the robot file allows"), (self.rating(), "it is rated for")]
            .into_iter()
            .find_map(|(range, whose)| range.filter(|[low, high]| !(low..=high).contains(&&supply)).zip(Some(whose)));
        match broken {
            Some(([low, high], whose)) => {
                let side = if supply > high { "overvoltage" } else { "undervoltage" };
                Some(format!("has {side}: {supply:.1} V, where {whose} {low:.1} to {high:.1} V"))
            }
            None => is_flagged.then(|| format!("reports a bad supply at {supply:.1} V")),
        }
    }
}

pub(super) fn volts(millivolts: u16) -> f64 {
    f64::from(millivolts) / 1e3
}
