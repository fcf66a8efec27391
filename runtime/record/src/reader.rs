use std::collections::HashMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::vec;

use re_log_encoding::{DecodeError, DecoderApp};
use re_sdk::log::{Chunk, LogMsg};
use re_sdk::{EntityPath, StoreKind};
use re_sdk_types::ComponentIdentifier;
use re_sdk_types::archetypes::EncodedImage;
use re_sdk_types::components::{Blob, Text};
use saccade_camera::Frame;
use saccade_contract::{PolicyCamera, PolicyFile};
use saccade_support::{InputError, document};

use crate::entities::{
    self, EVENT_RECORDS, IMAGES_COMPONENT, JSON_COMPONENT, POLICY_COMPONENT, POLICY_RECORD, SETUP_RECORD, STEP_RECORDS,
};
use crate::step::FORMAT;
use crate::{Event, Setup, Step};

/// In seconds. A frame is logged at its step's time, rounded.
const SAME_TIME: f64 = 1e-6;

/// Iterates lazily over a recording's steps.
///
/// A recording truncated by a crash yields the steps that reached the disk. Corruption yields one error, and ends the
/// iteration.
pub struct Reader {
    chunks: Chunks,
    setup: Setup,
    pending: vec::IntoIter<Step>,
    failed: bool,
}

impl Reader {
    /// Opens a recording and reads its [`Setup`].
    pub fn open(path: &Path) -> Result<Self, InputError> {
        // Checked first, because opening a pipe can wait for ever.
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Err(InputError::new(path.display(), "is a folder or a device", "give the path of a recording"));
        }
        let file = File::open(path)
            .map_err(|error| InputError::new(path.display(), format!("cannot be read: {error}"), "check the path"))?;
        let messages = Box::new(DecoderApp::decode_lazy(BufReader::new(file)));
        let mut chunks =
            Chunks { path: path.to_owned(), messages, events: Vec::new(), policy: None, frames: HashMap::new() };
        let json = chunks.next_at(SETUP_RECORD)?.and_then(|chunk| json_rows(&chunk).pop());
        let json = json.ok_or_else(|| chunks.damaged("it holds no saccade run"))?;
        let setup: Setup = document::parse_json(&json, path.display(), FORMAT)?;
        setup.contract.check().map_err(|cause| chunks.damaged(format!("in its contract, {cause}")))?;
        Ok(Self { chunks, setup, pending: Vec::new().into_iter(), failed: false })
    }

    /// The contract and robot of the run.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The events that have been read so far, which after the last step is all of them.
    pub fn events(&self) -> &[Event] {
        &self.chunks.events
    }

    /// The policy that made it. None if it was too large to be kept, or the recording is from before they were.
    /// It is known once a step has been read.
    pub fn policy(&self) -> Result<Option<PolicyFile>, InputError> {
        self.chunks.policy.clone().map(|bytes| PolicyFile::from_bytes(bytes, &self.chunks.path)).transpose()
    }

    /// All the steps, each with its colour cameras' frames as they were received.
    pub fn read_all(&mut self) -> Result<Vec<Step>, InputError> {
        let cameras: Vec<_> = self.setup.contract.cameras.iter().map(|camera| entities::frame(&camera.name)).collect();
        self.chunks.frames = cameras.iter().map(|entity| (entity.clone(), Vec::new())).collect();
        let mut steps = self.by_ref().collect::<Result<Vec<_>, _>>()?;
        for (index, entity) in cameras.iter().enumerate() {
            let mut frames = self.chunks.frames.remove(entity).unwrap_or_default();
            frames.sort_by_key(|frame| frame.arrived);
            for step in &mut steps {
                let nearest = frames.partition_point(|frame| frame.arrived.as_secs_f64() < step.time - SAME_TIME);
                step.frames[index].raw =
                    frames.get(nearest).filter(|it| it.arrived.as_secs_f64() < step.time + SAME_TIME).cloned();
            }
        }
        Ok(steps)
    }

    fn next_step(&mut self) -> Result<Option<Step>, InputError> {
        while self.pending.len() == 0 {
            let Some(chunk) = self.chunks.next_at(STEP_RECORDS)? else { return Ok(None) };
            let mut images = chunk.iter_component::<Blob>(IMAGES_COMPONENT.into());
            let steps = json_rows(&chunk).into_iter().map(|json| {
                let mut step: Step = document::parse_json(&json, self.chunks.path.display(), FORMAT)?;
                if let Some(blobs) = images.next() {
                    step.frames.iter_mut().zip(blobs.iter()).for_each(|(frame, blob)| frame.image = blob.0.to_vec());
                }
                self.check(step)
            });
            self.pending = steps.collect::<Result<Vec<_>, _>>()?.into_iter();
        }
        Ok(self.pending.next())
    }

    /// Refuses a step that a caller could not index by the contract and the robot.
    fn check(&self, step: Step) -> Result<Step, InputError> {
        let Setup { contract, robot, .. } = &self.setup;
        let image_len = if step.decision.is_some() { PolicyCamera::input_len } else { PolicyCamera::image_len };
        let fits = [&step.position, &step.target, &step.goal].iter().all(|angles| angles.len() == robot.joints.len())
            && step.clamped.len().max(step.servos.len()) <= robot.joints.len()
            && [0, robot.joints.len()].contains(&step.velocity.len())
            && step.frames.iter().map(|frame| frame.image.len()).eq(contract.cameras.iter().map(image_len))
            && step.decision.as_ref().is_none_or(|decision| {
                decision.previous_goal.len() == contract.joints.len()
                    && decision.state.len() == contract.state_len()
                    && decision.hidden.len() == contract.hidden_size
                    && decision.queue.len() < contract.chunk_len()
                    && decision.queue.len().is_multiple_of(contract.action_len())
                    && decision.estimate.len() == contract.estimate_len()
                    && decision.action.len() == contract.action_len()
            });
        if fits { Ok(step) } else { Err(self.chunks.damaged("a step does not fit its contract")) }
    }
}

impl Iterator for Reader {
    type Item = Result<Step, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.next_step().inspect_err(|_| self.failed = true).transpose()
    }
}

struct Chunks {
    path: PathBuf,
    messages: Box<dyn Iterator<Item = Result<LogMsg, DecodeError>>>,
    events: Vec<Event>,
    policy: Option<Vec<u8>>,
    /// Those of the entities that are wanted, each with its step's time.
    frames: HashMap<EntityPath, Vec<Frame>>,
}

impl Chunks {
    fn next_at(&mut self, entity: &str) -> Result<Option<Chunk>, InputError> {
        let entity = EntityPath::from(entity);
        while let Some(message) = self.messages.next() {
            if let LogMsg::ArrowMsg(store, rows) = message.map_err(|error| self.damaged(error))?
                && store.kind() == StoreKind::Recording
            {
                let chunk = Chunk::from_arrow_msg(&rows).map_err(|error| self.damaged(error))?;
                if *chunk.entity_path() == entity {
                    return Ok(Some(chunk));
                }
                if *chunk.entity_path() == EntityPath::from(POLICY_RECORD) {
                    self.policy = blobs(&chunk, POLICY_COMPONENT.into()).next();
                }
                if let Some(frames) = self.frames.get_mut(chunk.entity_path()) {
                    let times = chunk.timelines().values().flat_map(|column| column.times_raw());
                    let jpegs = blobs(&chunk, EncodedImage::descriptor_blob().component).zip(times);
                    frames.extend(
                        jpegs.map(|(jpeg, &time)| Frame::new(jpeg, 0, Duration::from_nanos(time.unsigned_abs()))),
                    );
                }
                if *chunk.entity_path() == EntityPath::from(EVENT_RECORDS) {
                    for json in json_rows(&chunk) {
                        self.events.push(document::parse_json(&json, self.path.display(), FORMAT)?);
                    }
                }
            }
        }
        Ok(None)
    }

    fn damaged(&self, cause: impl Display) -> InputError {
        let cause = format!("is damaged or not a recording: {cause}");
        InputError::new(self.path.display(), cause, "give a file that `saccade run --record` made")
    }
}

fn blobs(chunk: &Chunk, component: ComponentIdentifier) -> impl Iterator<Item = Vec<u8>> {
    chunk.iter_component::<Blob>(component).map(|row| row.first().map(|blob| blob.0.to_vec()).unwrap_or_default())
}

fn json_rows(chunk: &Chunk) -> Vec<String> {
    let rows = chunk.iter_component::<Text>(JSON_COMPONENT.into());
    rows.map(|row| row.first().map(|text| text.as_str().to_owned()).unwrap_or_default()).collect()
}
