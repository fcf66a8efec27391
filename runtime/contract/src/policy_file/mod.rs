mod migration;

use std::path::{Path, PathBuf};

use prost::Message;
use saccade_support::{InputError, document, files};
use serde::{Deserialize, Serialize};

use crate::onnx::Entry;
use crate::validation::require;
use crate::{Contract, Robot, contract};

const CONTRACT_KEY: &str = "saccade.contract";
const REFERENCE_KEY: &str = "saccade.reference";
const TASK_KEY: &str = "saccade.task";
const ROBOT_KEY: &str = "saccade.robot";
const TRAINING_KEY: &str = "saccade.training";
const NOT_ONNX: &str = "is cut off, damaged or not an ONNX file at all";

/// Inputs, with the output that the trainer's own network gave for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReferenceCase {
    /// One image for each of [`Contract::cameras`].
    #[serde(with = "base64_images")]
    pub images: Vec<Vec<u8>>,
    /// The state input.
    pub state: Vec<f32>,
    /// The expected output.
    pub action: Vec<f32>,
    /// A recurrent policy's hidden state before the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<f32>,
    /// The same after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub next_hidden: Vec<f32>,
}

/// What a policy file holds besides its graph.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyMetadata {
    /// How to feed the graph and read its output.
    pub contract: Contract,
    /// Replayed whenever the file is loaded for inference.
    pub reference: Vec<ReferenceCase>,
    /// The task it was trained on, as JSON that only the simulator reads.
    pub task: Option<String>,
    /// How it was trained, as JSON for people to read.
    pub training: Option<String>,
    /// The robot as training modelled it, as TOML. Read it with [`PolicyFile::robot`].
    pub robot: Option<String>,
}

/// The part of ONNX's `ModelProto` that holds metadata. Decoding skips the rest.
#[derive(Message)]
struct ModelMetadata {
    #[prost(message, repeated, tag = "14")]
    entries: Vec<Entry>,
}

impl PolicyMetadata {
    /// Metadata with no task, training record or robot.
    pub fn new(contract: Contract, reference: Vec<ReferenceCase>) -> Self {
        Self { contract, reference, task: None, training: None, robot: None }
    }

    /// Makes a policy file of an encoded ONNX model that has no saccade metadata yet.
    pub fn attach_to(&self, mut model: Vec<u8>) -> Vec<u8> {
        // The contract goes last, so that a file cut off between entries has none and is refused.
        let entries = [
            (TASK_KEY, self.task.clone()),
            (TRAINING_KEY, self.training.clone()),
            (ROBOT_KEY, self.robot.clone()),
            (REFERENCE_KEY, serde_json::to_string(&self.reference).ok()),
            (CONTRACT_KEY, serde_json::to_string(&self.contract).ok()),
        ];
        let entry = |(key, value): (&str, Option<String>)| Some(Entry { key: key.to_owned(), value: value? });
        // Protobuf merges concatenated messages.
        model.extend(ModelMetadata { entries: entries.into_iter().filter_map(entry).collect() }.encode_to_vec());
        model
    }

    fn check(&self) -> Result<(), String> {
        let contract = &self.contract;
        contract.check()?;
        require!(!self.reference.is_empty(), "it has no reference cases");
        let fits = |case: &ReferenceCase| {
            case.images.iter().map(Vec::len).eq(contract.cameras.iter().map(|camera| camera.input_len()))
                && case.state.len() == contract.state_len()
                && case.action.len() == contract.action_len()
                && [case.hidden.len(), case.next_hidden.len()] == [contract.hidden_size; 2]
        };
        require!(self.reference.iter().all(fits), "its reference cases do not have the sizes that its contract gives");
        Ok(())
    }
}

/// A policy file whose metadata has been read and checked. Reading one does not need ONNX Runtime.
#[derive(Clone, Debug)]
pub struct PolicyFile {
    path: PathBuf,
    bytes: Vec<u8>,
    metadata: PolicyMetadata,
}

impl PolicyFile {
    /// The size of the largest file that is read.
    pub const MAX_BYTES: u64 = 512 << 20;

    /// Reads a policy file of at most 512 MiB.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        Self::from_bytes(files::read_bytes(path, Self::MAX_BYTES)?, path)
    }

    /// Reads a policy from memory. Errors name `path`.
    pub fn from_bytes(bytes: Vec<u8>, path: &Path) -> Result<Self, InputError> {
        let remedy = "copy the file again, or make it anew with `saccade-lab export`";
        let fail = |cause: &str| InputError::new(path.display(), cause, remedy);
        let model = ModelMetadata::decode(bytes.as_slice()).map_err(|_| fail(NOT_ONNX))?;
        let entry = |key: &str| model.entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.clone());

        let contract = entry(CONTRACT_KEY)
            .ok_or_else(|| fail("has no saccade contract: it is cut off, or was made by another program"))?;
        let contract = document::parse_json(&contract, path.display(), contract::FORMAT)?;
        let reference = serde_json::from_str(&entry(REFERENCE_KEY).unwrap_or_default())
            .map_err(|error| fail(&format!("its reference cases are damaged: {error}")))?;
        let [task, training, robot] = [TASK_KEY, TRAINING_KEY, ROBOT_KEY].map(entry);
        let mut metadata = PolicyMetadata { contract, reference, task, training, robot };
        migration::migrate(&mut metadata).and_then(|()| metadata.check()).map_err(|cause| fail(&cause))?;
        Ok(Self { path: path.to_owned(), bytes, metadata })
    }

    /// Reads an ONNX model of at most 512 MiB that is not yet a policy file.
    pub fn load_bare_model(path: &Path) -> Result<Vec<u8>, InputError> {
        let bytes = files::read_bytes(path, Self::MAX_BYTES)?;
        let fail = |cause: &str, remedy: &str| Err(InputError::new(path.display(), cause, remedy));
        match ModelMetadata::decode(bytes.as_slice()) {
            Err(_) => fail(NOT_ONNX, "copy or export it again"),
            Ok(model) if model.entries.iter().any(|entry| entry.key == CONTRACT_KEY) => {
                fail("already has a contract", "run it as it is, or wrap the original model")
            }
            Ok(_) => Ok(bytes),
        }
    }

    /// The robot that it was trained on, with no port or cameras, if the file says.
    pub fn robot(&self) -> Result<Option<Robot>, InputError> {
        self.metadata.robot.as_ref().map(|text| Robot::from_toml(text, self.path.display())).transpose()
    }

    /// Where it came from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its contract, reference cases and task.
    pub fn metadata(&self) -> &PolicyMetadata {
        &self.metadata
    }

    /// Shorthand for the contract in [`PolicyFile::metadata`].
    pub fn contract(&self) -> &Contract {
        &self.metadata.contract
    }
}

mod base64_images {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(images: &[Vec<u8>], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(images.iter().map(|image| BASE64_STANDARD.encode(image)))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<u8>>, D::Error> {
        let encoded = Vec::<String>::deserialize(deserializer)?;
        encoded.iter().map(|image| BASE64_STANDARD.decode(image).map_err(D::Error::custom)).collect()
    }
}
