//! Scores an episode as training does: at the first control step that meets the task's `terminate`, if any does.

use std::time::Duration;

use saccade_sim::World;

/// The robot program knows nothing of it, so the arm keeps moving after an early end.
#[derive(Clone, Copy, Default)]
pub(super) enum Episode {
    #[default]
    NotBegun,
    Running {
        last_step: Duration,
    },
    Terminated {
        success: Option<bool>,
    },
}

impl Episode {
    pub(super) fn update(&mut self, world: &mut World, now: Duration) {
        let Self::Running { last_step } = self else { return };
        if now >= *last_step + world.control_period() {
            *last_step += world.control_period();
            if world.is_terminal() {
                *self = Self::Terminated { success: world.success() };
            }
        }
    }

    pub(super) fn success(self, world: &mut World) -> Option<bool> {
        if let Self::Terminated { success } = self { success } else { world.success() }
    }
}
