//! Finds a bus servo's zero from its range of motion between the hard stops.

use std::f64::consts::TAU;

use saccade_contract::{Actuator, Joint, Robot, Sweep};
use saccade_support::document;
use serde::{Deserialize, Serialize};

/// Ticks in one revolution.
const TURN: i32 = 4096;
pub(crate) const RADIANS_PER_TICK: f64 = TAU / TURN as f64;
/// Where a centred servo reports the middle of its travel, as with LeRobot.
const CENTRE: i32 = 2047;
/// Published arms' sweeps are 87% to 122% of their model's range.
const PLAUSIBLE_RATIO: [f64; 2] = [0.75, 1.5];
/// A joint whose range is centred further than this from zero, as a gripper's is, is referenced to the stop nearer its
/// zero.
const MAX_RANGE_OFFSET: f64 = 0.3;
/// Published arms' zeros are up to 7° from the middle of their sweeps. A closed gripper is a better reference.
const MIDDLE_ERROR_DEGREES: f64 = 7.0;
const STOP_ERROR_DEGREES: f64 = 2.0;
/// A sweep through the encoder's wrap from 4095 to 0 has ends within this many ticks of those.
const WRAP_MARGIN: u16 = 20;
/// Encoder noise at rest, in ticks.
const NOISE: f64 = 4.0;
/// A movement shows a direction once it is this many ticks long: 20°.
const MIN_MOVEMENT: i32 = 228;

/// The range of motion of a servo that is turned by hand, unwrapped across the encoder's wrap from 4095 to 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct RangeOfMotion {
    /// The newest, lowest and highest position, counting whole turns.
    seen: Option<[i32; 3]>,
    first: i32,
}

impl RangeOfMotion {
    /// Takes a reading. It must be less than half a turn from the one before.
    pub fn add(&mut self, tick: i32) {
        let [last, low, high] = self.seen.unwrap_or([tick.rem_euclid(TURN); 3]);
        let now = last + (tick - last + TURN / 2).rem_euclid(TURN) - TURN / 2;
        if self.seen.replace([now, low.min(now), high.max(now)]).is_none() {
            self.first = now;
        }
    }

    /// Whether the ticks rose. None unless the joint ended well away from its start, and about as far as it ever got.
    pub fn rose(&self) -> Option<bool> {
        let [last, low, high] = self.seen?;
        let (moved, furthest) = (last - self.first, if last > self.first { high } else { low });
        (moved.abs() >= MIN_MOVEMENT && 5 * (furthest - last).abs() <= high - low).then_some(moved > 0)
    }

    /// Whether it is still too narrow to be `joint`'s full range.
    pub fn falls_short(&self, Joint { range: [least, most], .. }: &Joint) -> bool {
        self.width() < PLAUSIBLE_RATIO[0] * (most - least)
    }

    /// From end to end so far, in radians.
    pub fn width(&self) -> f64 {
        self.seen.map_or(0.0, |[_, low, high]| f64::from(high - low) * RADIANS_PER_TICK)
    }

    /// The lowest and highest tick under the current homing offset. None if the range reaches the encoder's wrap.
    pub fn ticks(&self) -> Option<[u16; 2]> {
        let [_, low, high] = self.seen?;
        (low >= 0 && high < TURN).then_some([low as u16, high as u16]).filter(|&ticks| wrap_problem(ticks).is_none())
    }

    /// The homing offset that puts the middle of the travel at tick 2047, given the one that the servo has now.
    pub fn centred(&self, homing_offset: i16) -> Sweep {
        let [_, low, high] = self.seen.unwrap_or_default().map(|tick| tick + i32::from(homing_offset));
        let middle = (low + high).div_euclid(2);
        // The register holds a sign and 11 bits, so one mounting in 4096 is centred a tick off.
        let offset = ((middle - CENTRE + TURN / 2).rem_euclid(TURN) - TURN / 2).max(1 - TURN / 2);
        let reported = (middle - offset).rem_euclid(TURN);
        let ticks = [low, high].map(|end| (reported + end - middle).clamp(0, TURN - 1) as u16);
        Sweep { homing_offset: offset as i16, ticks }
    }
}

/// Why these cannot be a joint's two stops, whatever the joint.
pub(crate) fn wrap_problem([low, high]: [u16; 2]) -> Option<&'static str> {
    match [low < WRAP_MARGIN, high >= TURN as u16 - WRAP_MARGIN] {
        [true, true] => Some("its travel is the encoder's whole turn, so it was not swept from stop to stop"),
        [false, false] => None,
        _ => Some("its travel ends at the encoder's end, not at a stop"),
    }
}

/// One bus servo's calibration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JointZero {
    /// The joint's name.
    pub name: String,
    /// The servo's address, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u8>,
    /// The tick that it reports with the joint at the model's zero.
    pub zero_tick: u16,
    /// Whether its ticks fall as the angle rises.
    pub reversed: bool,
    /// How far that zero may be off, in radians.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zero_error: Option<f64>,
    /// Its range of motion, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
}

impl JointZero {
    /// From the lowest and highest tick that it reports, or why those cannot be `joint`'s stops.
    pub fn between(joint: &Joint, [low, high]: [u16; 2], reversed: bool) -> Result<Self, String> {
        let (Joint { name, range: [least, most], .. }, [low, high]) = (joint, [low, high].map(f64::from));
        let ratio = (high - low) * RADIANS_PER_TICK / (most - least);
        if !(PLAUSIBLE_RATIO[0]..=PLAUSIBLE_RATIO[1]).contains(&ratio) {
            let [found, wanted] = [(high - low) * RADIANS_PER_TICK, most - least].map(f64::to_degrees);
            if (high - low).abs() <= NOISE {
                return Err(format!("`{name}` has a zero-width range: it starts and ends at tick {low}"));
            }
            let travel = format!("{found:.0}° (ticks {low} to {high})");
            return Err(format!("`{name}` travels {travel}, and this arm's travels {wanted:.0}°"));
        }
        let (tick, angle, error) = match (least + most) / 2.0 {
            middle if middle.abs() <= MAX_RANGE_OFFSET => ((low + high) / 2.0, middle, MIDDLE_ERROR_DEGREES),
            0.0.. => (if reversed { high } else { low }, *least, STOP_ERROR_DEGREES),
            _ => (if reversed { low } else { high }, *most, STOP_ERROR_DEGREES),
        };
        Self::at(name, tick - sign(reversed) * angle / RADIANS_PER_TICK, reversed, error)
    }

    pub(crate) fn at(name: &str, tick: f64, reversed: bool, error_degrees: f64) -> Result<Self, String> {
        if !(0.0..f64::from(TURN)).contains(&tick.round()) {
            return Err(format!("`{name}` would have its zero at tick {tick:.0}, outside 0 to 4095"));
        }
        let (name, zero_error) = (name.to_owned(), Some(error_degrees.to_radians()));
        Ok(Self { name, id: None, zero_tick: tick.round() as u16, reversed, zero_error, sweep: None })
    }

    /// Why its `zero_tick` was not measured, though it has a `sweep`.
    pub fn why_unswept(&self) -> Option<&'static str> {
        wrap_problem(self.sweep?.ticks)
    }

    /// Why it is not reliable enough to arm a robot.
    pub fn doubt(&self) -> Option<&'static str> {
        self.why_unswept().or(self.sweep.is_none().then_some("the servo's homing offset was not recorded with it"))
    }

    /// The same sweep for a servo with this direction, which decides the stop that a gripper is referenced to.
    pub fn with_direction(&self, joint: &Joint, reversed: bool) -> Result<Self, String> {
        match self.sweep {
            Some(sweep) if reversed != self.reversed && self.why_unswept().is_none() => {
                Ok(Self { id: self.id, sweep: self.sweep, ..Self::between(joint, sweep.ticks, reversed)? })
            }
            _ => Ok(Self { reversed, ..self.clone() }),
        }
    }

    /// What a robot file says of each of its bus servos, in the order of its joints.
    pub fn all_of(robot: &Robot) -> Vec<Self> {
        let of_joint = |Joint { name, .. }: &Joint| {
            let servo = robot.servo(name)?;
            let Actuator::Feetech { id, zero_tick, reversed, .. } = servo.actuator else { return None };
            let (zero_error, sweep) = (servo.zero_error, servo.sweep);
            Some(Self { name: name.clone(), id: Some(id), zero_tick, reversed, zero_error, sweep })
        };
        robot.joints.iter().filter_map(of_joint).collect()
    }

    /// Writes it into `robot`, or says why it does not fit. An unswept one leaves `zero_tick` unchanged.
    pub fn apply(&self, robot: &mut Robot) -> Result<(), String> {
        let nearest = document::suggest(&self.name, robot.joints.iter().map(|joint| &joint.name));
        let servo = robot.servos.iter_mut().find(|servo| servo.joint == self.name);
        let servo = servo.ok_or(format!("it is for another arm: this one has no joint `{}` ({nearest})", self.name))?;
        let Actuator::Feetech { id, zero_tick, reversed, .. } = &mut servo.actuator else {
            return Err(format!("it is for another arm: this one's `{}` is not a bus servo", self.name));
        };
        (*id, *reversed) = (self.id.unwrap_or(*id), self.reversed);
        if self.why_unswept().is_none() {
            *zero_tick = self.zero_tick;
        }
        (servo.zero_error, servo.sweep) = (self.zero_error, self.sweep);
        keep_within_stops(robot);
        Ok(())
    }
}

/// Corrects a joint that reads `offset` radians more than its true angle.
pub(crate) fn shift_zero(robot: &mut Robot, joint: &str, offset: f64) {
    for servo in robot.servos.iter_mut().filter(|servo| servo.joint == joint) {
        let shifted = |zero: u16, by: f64| (f64::from(zero) + by).round() as u16;
        match &mut servo.actuator {
            Actuator::Feetech { zero_tick, reversed, .. } => {
                *zero_tick = shifted(*zero_tick, sign(*reversed) * offset / RADIANS_PER_TICK);
            }
            Actuator::Pwm { zero_pulse_us, microseconds_per_radian, .. } => {
                *zero_pulse_us = shifted(*zero_pulse_us, offset * *microseconds_per_radian);
            }
        }
    }
    keep_within_stops(robot);
}

/// Narrows any range that extends more than a degree beyond the swept one.
fn keep_within_stops(robot: &mut Robot) {
    for JointZero { name, zero_tick, reversed, sweep, .. } in JointZero::all_of(robot) {
        let joint = robot.joints.iter_mut().find(|joint| joint.name == name);
        let sweep = sweep.filter(|sweep| wrap_problem(sweep.ticks).is_none());
        let Some((Joint { range, .. }, Sweep { ticks, .. })) = joint.zip(sweep) else { continue };
        let [one, other] =
            ticks.map(|tick| sign(reversed) * (f64::from(tick) - f64::from(zero_tick)) * RADIANS_PER_TICK);
        if range[0] < one.min(other) - 1_f64.to_radians() {
            range[0] = one.min(other);
        }
        if range[1] > one.max(other) + 1_f64.to_radians() {
            range[1] = one.max(other);
        }
    }
}

fn sign(reversed: bool) -> f64 {
    if reversed { -1.0 } else { 1.0 }
}
