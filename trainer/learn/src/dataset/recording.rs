//! Recordings of a robot. They have outcomes, and no rewards.

use std::path::{Path, PathBuf};

use saccade_contract::Contract;
use saccade_record::{EpisodeOutcome, Reader, Step};
use saccade_support::{InputError, files};

use super::Episode;

/// Whether `path` names one recording, or a folder of them.
pub fn is_named_by(path: &Path) -> bool {
    !named_by(path).is_empty()
}

fn named_by(path: &Path) -> Vec<PathBuf> {
    let is_one = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rrd"));
    if is_one { vec![path.to_owned()] } else { files::list(path, &[".rrd"]).unwrap_or_default() }
}

/// The episodes that have an outcome and all their steps.
pub(crate) fn read(path: &Path, contract: &Contract, task: &str) -> Result<Vec<Episode>, InputError> {
    let mut episodes = Vec::new();
    for path in &named_by(path) {
        let mut reader = Reader::open(path)?;
        if let Some(part) = reader.setup().contract.difference(contract) {
            let cause = format!("its {part} are not those of `{task}`");
            return Err(InputError::new(
                path.display(),
                cause,
                "train with the task and the cameras of the policy that made it",
            ));
        }
        let steps = reader
            .by_ref()
            .filter(|step| !step.as_ref().is_ok_and(|step| step.decision.is_none()))
            .collect::<Result<Vec<_>, _>>()?;
        let outcomes = EpisodeOutcome::of_each(reader.events());
        let judged = |steps: &[Step]| episode(steps, outcomes.get(&steps[0].episode)?.success);
        episodes.extend(steps.chunk_by(|one, next| one.episode == next.episode).filter_map(judged));
    }
    let remedy = "mark each episode with the keys s and f during `saccade run --record`";
    if episodes.is_empty() {
        Err(InputError::new(path.display(), "holds no whole episode with an outcome", remedy))
    } else {
        Ok(episodes)
    }
}

fn episode(steps: &[Step], success: bool) -> Option<Episode> {
    let decisions = Vec::from_iter(steps.iter().filter_map(|step| step.decision.as_ref()));
    // What followed the last action was not recorded.
    let (_, acted) =
        decisions.split_last().filter(|(last, acted)| !acted.is_empty() && last.step == acted.len() as u64)?;
    Some(Episode {
        observations: decisions.iter().flat_map(|decision| &decision.state).copied().collect(),
        actions: acted.iter().flat_map(|decision| &decision.action).map(|action| action.clamp(-1.0, 1.0)).collect(),
        rewards: vec![0.0; acted.len()],
        success: Some(success),
        images: steps.iter().map(|step| step.frames.iter().map(|frame| frame.image.clone()).collect()).collect(),
        ..Episode::default()
    })
}
