//! One model repository on the Hub. `hf-hub` finds the address and the token, so that neither passes through here.

use std::str::FromStr;
use std::time::Duration;

use futures_util::StreamExt;
use hf_hub::repository::CommitOperation;
use hf_hub::{HFClient, HFError, HFResult, RepoTypeModel};
use saccade_contract::PolicyFile;
use saccade_support::InputError;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::escape::{printable, without_secrets};

/// For an answer, or for the next piece of a download.
const PATIENCE: Duration = Duration::from_secs(60);
const UPLOAD_PATIENCE: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub(super) struct RepoId {
    owner: String,
    pub(super) name: String,
}

impl FromStr for RepoId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        let (owner, name) = text
            .trim()
            .split_once('/')
            .filter(|(owner, name)| is_name(owner) && is_name(name))
            .ok_or("write it as OWNER/NAME, in letters, digits, `-`, `_` and `.`")?;
        Ok(Self { owner: owner.to_owned(), name: name.to_owned() })
    }
}

impl std::fmt::Display for RepoId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}/{}", self.owner, self.name)
    }
}

pub(super) struct Repository {
    id: RepoId,
    client: HFClient,
    runtime: Runtime,
}

impl Repository {
    pub(super) fn new(id: &RepoId) -> anyhow::Result<Self> {
        let client = HFClient::builder().retry_max_attempts(2).build().map_err(|error| explained(id, &error))?;
        Ok(Self {
            id: id.clone(),
            client,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        })
    }

    fn wait<T>(&self, patience: Duration, request: impl Future<Output = HFResult<T>>) -> Result<T, InputError> {
        let cause = format!("the Hub gave no answer for {} s", patience.as_secs());
        let answer = self.runtime.block_on(async { timeout(patience, request).await });
        answer.map_err(|_| InputError::new(&self.id, cause, NETWORK))?.map_err(|error| explained(&self.id, &error))
    }

    /// The whole file, or an error. Nothing touches the disk.
    pub(super) fn download(&self, file: &str, revision: &str) -> Result<Vec<u8>, InputError> {
        let model = self.client.model(&self.id.owner, &self.id.name);
        let (_, mut pieces) =
            self.wait(PATIENCE, model.download_file_stream().filename(file).revision(revision).send())?;
        let mut bytes = Vec::new();
        while let Some(piece) = self.wait(PATIENCE, async { pieces.next().await.transpose() })? {
            bytes.extend_from_slice(&piece);
            if bytes.len() as u64 > PolicyFile::MAX_BYTES {
                let cause = format!("`{file}` is over the limit of {} MiB", PolicyFile::MAX_BYTES >> 20);
                return Err(InputError::new(&self.id, cause, "check that this is the file you meant"));
            }
        }
        Ok(bytes)
    }

    /// Creates it if need be, and gives its address. One that is to be private must be so.
    pub(super) fn create(&self, private: bool) -> Result<String, InputError> {
        let id = self.id.to_string();
        let request = |exist_ok| {
            self.client
                .create_repository()
                .repo_id(&id)
                .repo_type(RepoTypeModel)
                .private(private)
                .exist_ok(exist_ok)
                .send()
        };
        // The Hub leaves an existing repository as visible as it was.
        let created = self.wait(PATIENCE, async {
            match request(!private).await {
                Err(HFError::Conflict { .. }) => {
                    let is_private = self.client.model(&self.id.owner, &self.id.name).info().send().await?.private;
                    if is_private == Some(true) { request(true).await.map(Some) } else { Ok(None) }
                }
                created => created.map(Some),
            }
        })?;
        let remedy = "make it private on the Hub, name another with --repo, or publish the policy with --public";
        let url = created.ok_or_else(|| InputError::new(&id, "exists, and is public", remedy))?.url;
        Ok(without_secrets(&url))
    }

    /// One commit, so that nobody sees a card without its policy. Gives the commit's id.
    pub(super) fn commit(&self, files: Vec<(&str, Vec<u8>)>, message: &str) -> Result<Option<String>, InputError> {
        let operations = files.into_iter().map(|(name, bytes)| CommitOperation::add_bytes(name, bytes)).collect();
        let model = self.client.model(&self.id.owner, &self.id.name);
        Ok(self
            .wait(UPLOAD_PATIENCE, model.create_commit().operations(operations).commit_message(message).send())?
            .commit_oid)
    }
}

const NETWORK: &str = "check the network and HF_ENDPOINT, and try again";

/// In our own words wherever the server's could repeat the token.
fn explained(id: &RepoId, error: &HFError) -> InputError {
    const TOKEN: &str = "check the name, and put a token with the right to it in HF_TOKEN";
    let (cause, remedy) = match error {
        HFError::AuthRequired { .. } => ("does not exist, or needs a token".to_owned(), TOKEN),
        HFError::Forbidden { .. } => ("the Hub refuses access to it".to_owned(), TOKEN),
        HFError::RepoNotFound { .. } => ("there is no such repository".to_owned(), TOKEN),
        HFError::EntryNotFound { path, .. } => {
            (format!("no `{path}` is to be found there"), "check the name, --file and --revision")
        }
        HFError::RevisionNotFound { revision, .. } => (format!("has no revision `{revision}`"), "check --revision"),
        HFError::Http { context } | HFError::Conflict { context } | HFError::RateLimited { context, .. } => {
            (format!("the Hub answered {}", context.status), "try again later")
        }
        HFError::Request { .. } => ("the Hub could not be reached, or the connection broke".to_owned(), NETWORK),
        HFError::Json(_) => ("the answer is not the Hub's".to_owned(), NETWORK),
        HFError::Xet { operation, .. } => (format!("the Hub's file store failed in the {operation}"), NETWORK),
        other => (printable(&without_secrets(&other.to_string())), NETWORK),
    };
    InputError::new(id, cause, remedy)
}
