//! Turns steps and events into Rerun's rows. Any call here may wait for the disk.

use re_sdk_types::AnyValues;
use re_sdk_types::archetypes::{Scalars, SeriesLines, TextLog};
use re_sdk_types::components::{Blob, Text, TextLogLevel};

use crate::destination::Destination;
use crate::entities::{self, IMAGES_COMPONENT, JSON_COMPONENT};
use crate::scene::newest_image;
use crate::step::to_json;
use crate::stream::{RerunStream, WriteResult};
use crate::{Event, Level, ServoState, Setup, Step, blueprint, scene};

const BLUE: [u8; 3] = [86, 180, 233];
const ORANGE: [u8; 3] = [230, 159, 0];

pub(crate) struct Writer {
    output: RerunStream,
    pub(crate) setup: Setup,
    firmware_state: String,
}

impl Writer {
    pub(crate) fn new(destination: Destination, setup: Setup) -> WriteResult<Self> {
        let is_file = matches!(destination, Destination::Bytes(_));
        let output = RerunStream::open("saccade", destination, &blueprint::layout(&setup))?;
        let stream = &output.stream;
        stream.log_static(entities::SETUP_RECORD, &record(to_json(&setup)?))?;
        if is_file {
            // The reader expects the setup before any step.
            stream.flush_blocking()?;
        }
        scene::log_shapes(stream, &setup.robot, &setup.meshes)?;
        for joint in &setup.robot.joints {
            let lines = SeriesLines::new().with_names(["measured", "target"]).with_colors([BLUE, ORANGE]);
            stream.log_static(entities::joint(&joint.name), &lines)?;
        }
        stream.log_static(entities::STAGES, &SeriesLines::new().with_names(["compute", "image", "inference"]))?;
        for entity in [entities::CLAMPS, entities::LOAD, entities::TEMPERATURE, entities::VOLTAGE] {
            let names = setup.robot.joints.iter().map(|joint| joint.name.as_str());
            stream.log_static(entity, &SeriesLines::new().with_names(names))?;
        }
        for camera in &setup.contract.cameras {
            let line = SeriesLines::new().with_names([format!("frame age: {}", camera.name)]);
            stream.log_static(entities::frame_age(&camera.name), &line)?;
        }
        Ok(Self { output, setup, firmware_state: String::new() })
    }

    pub(crate) fn step(&mut self, step: &Step) -> WriteResult {
        let (stream, Setup { contract, robot, .. }) = (&self.output.stream, &self.setup);
        stream.set_duration_secs(entities::TIMELINE, step.time);
        let images = step.frames.iter().map(|frame| frame.image.as_slice());
        stream.log(entities::STEP_RECORDS, &record(to_json(step)?).with_component::<Blob>(IMAGES_COMPONENT, images))?;

        scene::log_poses(stream, robot, &step.position)?;
        for (joint, (&position, &target)) in robot.joints.iter().zip(step.position.iter().zip(&step.target)) {
            stream.log(entities::joint(&joint.name), &Scalars::new([position, target]))?;
        }
        for (camera, frame) in contract.cameras.iter().zip(&step.frames) {
            if let Some(Ok(jpeg)) = frame.raw.as_ref().map(|raw| raw.to_jpeg()) {
                scene::log_jpeg(stream, &camera.name, &jpeg)?;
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
        Ok(stream.log(entities::EVENTS, &TextLog::new(event.text.as_str()).with_level(level))?)
    }

    pub(crate) fn finish(self) -> WriteResult {
        self.output.finish()
    }
}

fn record(json: String) -> AnyValues {
    AnyValues::default().with_component::<Text>(JSON_COMPONENT, [json])
}
