//! Turns steps and events into Rerun's rows. Any call here may wait for the disk.

use std::collections::VecDeque;

use re_sdk_types::AnyValues;
use re_sdk_types::archetypes::{Scalars, SeriesLines, SeriesPoints, TextLog};
use re_sdk_types::components::{Blob, Text, TextLogLevel};

use crate::destination::Destination;
use crate::entities::{self, IMAGES_COMPONENT, JSON_COMPONENT, POLICY_COMPONENT};
use crate::legs::{self, LegViews};
use crate::scene::newest_image;
use crate::step::to_json;
use crate::stream::{RerunStream, WriteResult};
use crate::{Event, Level, ServoState, Setup, Step, blueprint, overlay, scene};

const BLUE: [u8; 3] = [86, 180, 233];
const ORANGE: [u8; 3] = [230, 159, 0];
/// Enough steps to reach back to when a frame was exposed.
const HISTORY: usize = 32;

pub(crate) struct Writer {
    output: RerunStream,
    pub(crate) setup: Setup,
    firmware_state: String,
    legs: Option<LegViews>,
    /// The last steps' times and angles.
    history: VecDeque<(f64, Vec<f64>)>,
    /// Of each camera's last frame.
    sequences: Vec<Option<u64>>,
}

impl Writer {
    pub(crate) fn new(destination: Destination, setup: Setup) -> WriteResult<Self> {
        let is_file = matches!(destination, Destination::Bytes(_));
        let output = RerunStream::open("saccade", destination, &blueprint::layout(&setup))?;
        let stream = &output.stream;
        stream.log_static(entities::SETUP_RECORD, &record(to_json(&setup)?))?;
        if is_file {
            if let Some(policy) = &setup.policy {
                let file = AnyValues::default().with_component::<Blob>(POLICY_COMPONENT, [&policy[..]]);
                stream.log_static(entities::POLICY_RECORD, &file)?;
            }
            // The reader expects the setup before any step.
            stream.flush_blocking()?;
        }
        scene::log_shapes(stream, &setup.robot, &setup.meshes)?;
        for joint in &setup.robot.joints {
            let lines = SeriesLines::new().with_names(["measured", "target"]).with_colors([BLUE, ORANGE]);
            stream.log_static(entities::joint(&joint.name), &lines)?;
        }
        stream.log_static(entities::OUTCOMES, &SeriesPoints::new().with_names(["success"]).with_marker_sizes([5.0]))?;
        stream.log_static(entities::STAGES, &SeriesLines::new().with_names(["compute", "image", "inference"]))?;
        for entity in [entities::CLAMPS, entities::LOAD, entities::TEMPERATURE, entities::VOLTAGE] {
            let names = setup.robot.joints.iter().map(|joint| joint.name.as_str());
            stream.log_static(entity, &SeriesLines::new().with_names(names))?;
        }
        for camera in &setup.contract.cameras {
            let line = SeriesLines::new().with_names([format!("frame age: {}", camera.name)]);
            stream.log_static(entities::frame_age(&camera.name), &line)?;
        }
        let legs = setup.robot.has_legs().then(|| LegViews::new(stream, &setup.robot)).transpose()?;
        let (sequences, firmware_state, history) =
            (vec![None; setup.contract.cameras.len()], String::new(), VecDeque::new());
        Ok(Self { output, setup, firmware_state, legs, history, sequences })
    }

    pub(crate) fn step(&mut self, step: &Step) -> WriteResult {
        let (stream, Setup { contract, robot, .. }) = (&self.output.stream, &self.setup);
        stream.set_duration_secs(entities::TIMELINE, step.time);
        let images = step.frames.iter().map(|frame| frame.image.as_slice());
        stream.log(entities::STEP_RECORDS, &record(to_json(step)?).with_component::<Blob>(IMAGES_COMPONENT, images))?;

        let mut poses = robot.body_poses(&step.position);
        if let Some((legs, base)) = self.legs.as_mut().zip(step.base.as_ref()) {
            legs.step(stream, &self.setup, step, base, &mut poses)?;
        }
        scene::log_poses(stream, robot, &poses)?;
        self.history.truncate(HISTORY);
        self.history.push_front((step.time, step.position.clone()));
        let estimate = step.decision.as_ref().map_or(&[][..], |decision| &decision.estimate);
        let estimates = (contract.estimate_len() > 0).then(|| Vec::from_iter(contract.estimated_points(estimate)));
        estimates.iter().try_for_each(|estimates| overlay::log_estimates(stream, estimates))?;
        for (joint, (&position, &target)) in robot.joints.iter().zip(step.position.iter().zip(&step.target)) {
            stream.log(entities::joint(&joint.name), &Scalars::new([position, target]))?;
        }
        for ((camera, frame), sequence) in contract.cameras.iter().zip(&step.frames).zip(&mut self.sequences) {
            let is_new = sequence.replace(frame.sequence) != Some(frame.sequence);
            match robot.cameras.iter().find(|own| own.name == camera.name).zip(frame.raw.as_ref()) {
                Some((own, raw)) if own.has_depth() && is_new => {
                    legs::log_depth(stream, own, &own.world_pose(robot, &poses), raw)?;
                }
                Some((own, raw)) if !own.has_depth() => {
                    raw.to_jpeg().iter().try_for_each(|jpeg| scene::log_jpeg(stream, &camera.name, jpeg))?;
                    let exposed = step.time - frame.age_ms / 1e3 - own.delay.unwrap_or(0.0);
                    overlay::log_on_image(
                        stream,
                        (robot, own),
                        &angles_at(&self.history, exposed),
                        estimates.as_deref(),
                    )?;
                }
                _ => {}
            }
            stream.log(entities::policy_input(&camera.name), &newest_image(camera, &frame.image))?;
            stream.log(entities::frame_age(&camera.name), &Scalars::single(frame.age_ms))?;
        }
        if let Some(decision) = &step.decision {
            let stages = [decision.compute_ms, decision.image_ms, decision.inference_ms];
            stream.log(entities::STAGES, &Scalars::new(stages))?;
        }
        stream.log(entities::CLAMPS, &Scalars::new(step.clamped.iter().map(|&bits| f64::from(bits))))?;
        let chart = |entity: &str, value: fn(&ServoState) -> Option<f64>| {
            stream.log(entity, &Scalars::new(step.servos.iter().map(|servo| value(servo).unwrap_or(f64::NAN))))
        };
        chart(entities::LOAD, |servo| servo.load)?;
        chart(entities::TEMPERATURE, |servo| servo.temperature)?;
        chart(entities::VOLTAGE, |servo| servo.voltage)?;
        if self.firmware_state != step.firmware_state {
            self.firmware_state.clone_from(&step.firmware_state);
            stream.log(entities::FIRMWARE_STATE, &TextLog::new(format!("firmware: {}", step.firmware_state)))?;
        }
        self.output.check()
    }

    pub(crate) fn event(&self, event: &Event) -> WriteResult {
        let level = match event.level {
            Level::Info => TextLogLevel::INFO,
            Level::Warning => TextLogLevel::WARN,
            Level::Error => TextLogLevel::ERROR,
        };
        let stream = &self.output.stream;
        stream.set_duration_secs(entities::TIMELINE, event.time);
        stream.log(entities::EVENT_RECORDS, &record(to_json(event)?))?;
        if let Some(outcome) = event.outcome {
            stream.log(entities::OUTCOMES, &Scalars::single(f64::from(u8::from(outcome.success))))?;
        }
        Ok(stream.log(entities::EVENTS, &TextLog::new(event.text.as_str()).with_level(level))?)
    }

    pub(crate) fn finish(self) -> WriteResult {
        self.output.finish()
    }
}

/// Interpolated in a history that has its newest first.
fn angles_at(history: &VecDeque<(f64, Vec<f64>)>, time: f64) -> Vec<f64> {
    let older = history.iter().position(|(then, _)| *then <= time).unwrap_or(history.len() - 1);
    let ((start, from), (end, to)) = (&history[older], &history[older.saturating_sub(1)]);
    let share = if start < end { ((time - start) / (end - start)).clamp(0.0, 1.0) } else { 0.0 };
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}

fn record(json: String) -> AnyValues {
    AnyValues::default().with_component::<Text>(JSON_COMPONENT, [json])
}
