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

use crate::escape::{printable, redact_passwords};

/// For a response, or for the next chunk of a download.
const TIMEOUT: Duration = Duration::from_secs(60);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(1800);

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
        let parts = text.trim().split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name));
        let (owner, name) = parts.ok_or("write it as OWNER/NAME, in letters, digits, `-`, `_` and `.`")?;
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
        let client = HFClient::builder().retry_max_attempts(2).build().map_err(|error| to_input_error(id, &error))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { id: id.clone(), client, runtime })
    }

    fn wait<T>(&self, limit: Duration, request: impl Future<Output = HFResult<T>>) -> Result<T, InputError> {
        let cause = format!("the Hub gave no answer for {} s", limit.as_secs());
        let response = self.runtime.block_on(async { timeout(limit, request).await });
        let response = response.map_err(|_| InputError::new(&self.id, cause, NETWORK))?;
        response.map_err(|error| to_input_error(&self.id, &error))
    }

    /// The whole file, or an error. Nothing touches the disk.
    pub(super) fn download(&self, file: &str, revision: &str) -> Result<Vec<u8>, InputError> {
        let model = self.client.model(&self.id.owner, &self.id.name);
        let (_, mut chunks) =
            self.wait(TIMEOUT, model.download_file_stream().filename(file).revision(revision).send())?;
        let mut bytes = Vec::new();
        while let Some(chunk) = self.wait(TIMEOUT, async { chunks.next().await.transpose() })? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() as u64 > PolicyFile::MAX_BYTES {
                let cause = format!("`{file}` is over the limit of {} MiB", PolicyFile::MAX_BYTES >> 20);
                return Err(InputError::new(&self.id, cause, "check that this is the file you meant"));
            }
        }
        Ok(bytes)
    }

    /// Creates it if need be, and returns its URL. If `private`, refuses an existing public repository.
    pub(super) fn create(&self, private: bool) -> Result<String, InputError> {
        let id = self.id.to_string();
        let request = |exist_ok| {
            let repository = self.client.create_repository().repo_id(&id).repo_type(RepoTypeModel);
            repository.private(private).exist_ok(exist_ok).send()
        };
        // The Hub leaves an existing repository as visible as it was.
        let created = self.wait(TIMEOUT, async {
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
        Ok(redact_passwords(&url))
    }

    /// One commit, so that nobody sees a card without its policy. Returns the commit's id.
    pub(super) fn commit(&self, files: Vec<(&str, Vec<u8>)>, message: &str) -> Result<Option<String>, InputError> {
        let operations = files.into_iter().map(|(name, bytes)| CommitOperation::add_bytes(name, bytes)).collect();
        let model = self.client.model(&self.id.owner, &self.id.name);
        let request = model.create_commit().operations(operations).commit_message(message).send();
        Ok(self.wait(UPLOAD_TIMEOUT, request)?.commit_oid)
    }
}

const NETWORK: &str = "check the network and HF_ENDPOINT, and try again";

/// Avoids the server's own text wherever that could echo the token.
fn to_input_error(id: &RepoId, error: &HFError) -> InputError {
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
        other => (printable(&redact_passwords(&other.to_string())), NETWORK),
    };
    InputError::new(id, cause, remedy)
}
