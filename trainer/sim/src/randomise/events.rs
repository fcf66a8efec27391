//! What is drawn anew within an episode: commands, pushes and sensor noise.
//!
//! Each draw follows from the episode's seed and the step alone, so copies of an environment share it, and the
//! differences between their returns are due to their actions.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Imu, Pose, UserCommand};
use serde::Deserialize;

use crate::values::{Interval, Named, Names, SpecError, require_within};

/// A generator for the `index`th event of one kind in an episode.
fn rng_for(seed: u64, kind: u64, index: u32) -> Pcg32 {
    Pcg32::seed_from_u64(seed ^ (kind << 32 | u64::from(index)))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resampling {
    steps: u32,
    /// The share of draws that are all zeros.
    #[serde(default)]
    standing: f64,
    /// So is any with a smaller norm.
    #[serde(default)]
    min_norm: f64,
    heading: Option<Heading>,
    /// By command: the part of its range that is drawn from.
    #[serde(default)]
    ranges: BTreeMap<String, Interval>,
}

/// Steers towards a drawn heading with one of the commands, as legged_gym does.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Heading {
    command: Named,
    degrees: Interval,
    /// The rate of turn for each radian of error.
    gain: f64,
}

impl Resampling {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        require_within("steps", self.steps, 1, u32::MAX).and(require_within("standing", self.standing, 0.0, 1.0))?;
        self.ranges.keys().try_for_each(|name| names.commands.resolve([&mut Named::from(name.clone())]))?;
        names.commands.resolve(self.heading.as_mut().map(|heading| &mut heading.command))
    }

    /// `yaw` is that of the robot's base.
    pub(crate) fn commands(
        &self,
        commands: &[UserCommand],
        seed: u64,
        step: u32,
        yaw: f64,
    ) -> impl Iterator<Item = f64> {
        let mut rng = rng_for(seed, 1, step / self.steps);
        let stands = rng.random_bool(self.standing);
        let steering = self.heading.as_ref().map(|Heading { command, degrees, gain }| {
            (command.index, gain * ((degrees.sample(&mut rng).to_radians() - yaw + PI).rem_euclid(TAU) - PI))
        });
        let drawn =
            commands.iter().enumerate().map(move |(index, &UserCommand { ref name, range: [low, high], .. })| {
                match steering {
                    Some((steered, rate)) if steered == index => rate.clamp(low, high),
                    _ => self.ranges.get(name).unwrap_or(&Interval { low, high }).sample(&mut rng).clamp(low, high),
                }
            });
        let is_zero = stands || drawn.clone().map(|value| value * value).sum::<f64>() < self.min_norm.powi(2);
        drawn.map(move |value| if is_zero { 0.0 } else { value })
    }
}

/// A change of the base's horizontal velocity, at a random step of each interval.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Push {
    seconds: f64,
    speed: f64,
}

impl Push {
    pub(crate) fn check(&self) -> Result<(), SpecError> {
        require_within("seconds", self.seconds, 0.01, 1e6).and(require_within("speed", self.speed, 0.0, 100.0))
    }

    pub(crate) fn at(&self, seed: u64, step: u32, period: f64) -> Option<[f64; 2]> {
        let steps = ((self.seconds / period) as u32).max(1);
        let mut rng = rng_for(seed, 2, step / steps);
        (rng.random_range(0..steps) == step % steps)
            .then(|| [(); 2].map(|()| Interval::symmetric(self.speed).sample(&mut rng)))
    }
}

/// Uniform within plus or minus each of these.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SensorNoise {
    joint_position: f64,
    joint_velocity: f64,
    angular_velocity: f64,
    /// In radians about each axis.
    gravity: f64,
}

impl SensorNoise {
    pub(crate) fn add(&self, seed: u64, step: u32, [positions, velocities]: [&mut [f64]; 2], imu: Option<&mut Imu>) {
        let mut rng = rng_for(seed, 3, step);
        let mut add = |values: &mut [f64], spread: f64| {
            values.iter_mut().for_each(|value| *value += Interval::symmetric(spread).sample(&mut rng))
        };
        add(positions, self.joint_position);
        add(velocities, self.joint_velocity);
        if let Some(Imu { orientation, angular_velocity }) = imu {
            let mut turn = [0.0; 3];
            add(angular_velocity, self.angular_velocity);
            add(&mut turn, self.gravity);
            *orientation = Pose { orientation: *orientation, ..Pose::IDENTITY }.displaced([0.0; 3], turn).orientation;
        }
    }
}
