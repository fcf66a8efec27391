//! How far episodes get: the share of them that reach each of a task's stages.

use std::fmt::{self, Display};

use saccade_learn::Agent;
use saccade_sim::Task;
use serde::{Serialize, Serializer};

use crate::statistics::mean;

/// A stage at which fewer episodes than this end is no obstacle worth naming.
const NOTABLE_LOSS: f64 = 0.15;

/// Each stage's name and share, in order. In JSON it is an object.
pub(crate) struct Stages(pub(crate) Vec<(String, f64)>);

impl Stages {
    /// From each episode's bits. Empty if there are no episodes.
    pub(crate) fn of(task: &Task, episodes: &[u8]) -> Self {
        let share = |index: usize| mean(episodes.iter().map(|reached| reached >> index & 1));
        let names = task.stage_names().enumerate().filter(|_| !episodes.is_empty());
        Self(names.map(|(index, name)| (name.to_owned(), share(index))).collect())
    }

    /// Over the last training episodes.
    pub(crate) fn of_training(agent: &Agent) -> Self {
        let episodes = Vec::from_iter(agent.history().recent().map(|episode| episode.stages));
        agent.task().map_or(Self(Vec::new()), |task| Self::of(task, &episodes))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A sentence with the shares, and one that names the stage where most episodes are lost.
    pub(crate) fn summary(&self) -> String {
        let before = [1.0].into_iter().chain(self.0.iter().map(|(_, share)| *share));
        let losses = self.0.iter().zip(before).map(|((name, share), before)| (name, before - share));
        let worst = losses.max_by(|one, other| one.1.total_cmp(&other.1)).filter(|(_, loss)| *loss >= NOTABLE_LOSS);
        let stuck = worst.map(|(name, _)| format!(" It is stuck at `{}`.", name.escape_debug()));
        format!("Episodes that get to each stage: {self}.{}", stuck.unwrap_or_default())
    }
}

impl Display for Stages {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let shares = self.0.iter().map(|(name, share)| format!("{} {:.0}%", name.escape_debug(), share * 100.0));
        out.write_str(&Vec::from_iter(shares).join(", "))
    }
}

impl Serialize for Stages {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, share)| (name, share)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stage_that_loses_most_episodes_is_named_unless_it_loses_few() {
        let task = Task::load("so101-lift").unwrap();
        let stuck = Stages::of(&task, &[0, 1, 1, 1, 3, 7, 7, 7, 7, 7]).summary();
        assert_eq!(stuck, "Episodes that get to each stage: reach 90%, grasp 60%, lift 50%. It is stuck at `grasp`.");
        assert!(!Stages::of(&task, &[3, 7, 7, 7, 7, 7, 7, 7, 7, 7]).summary().contains("stuck"));
        assert!(Stages::of(&task, &[]).is_empty());
    }
}
