//! Everything outside the loop, behind traits so that it can be tested with no hardware and no waiting.

use std::time::{Duration, Instant};

use saccade_camera::{Camera, Frame, StreamLost};
use saccade_contract::Control;
use saccade_infer::Policy;
use saccade_link::Transport;

use crate::{Callback, Controls};

/// What a run works with.
pub struct Devices<'a> {
    /// Tells the time.
    pub clock: &'a dyn Clock,
    /// The bytes to and from the controller. All of the loop's waiting is done in its `read`.
    pub transport: &'a mut dyn Transport,
    /// One for each of [`crate::Job::cameras`].
    pub cameras: &'a [&'a dyn FrameSource],
    /// The policy.
    pub actor: &'a mut dyn Actor,
    /// Hears of each step and event.
    pub callback: &'a mut dyn Callback,
    /// What the person in charge asks for.
    pub controls: &'a Controls,
}

/// Monotonic time since some origin. Frames must be stamped by the same clock that drives the loop.
pub trait Clock {
    /// The time now.
    fn now(&self) -> Duration;

    /// Lets time pass when there is no link to wait on.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// The operating system's monotonic clock. Copies share an origin.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock(Instant);

impl SystemClock {
    /// A clock that reads zero now.
    pub fn start() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }
}

/// A camera's newest-value slot.
pub trait FrameSource {
    /// The newest frame, if there has been one. This must not wait.
    fn newest(&self) -> Result<Option<Frame>, StreamLost>;

    /// Whether the camera says that it is focusing by itself.
    fn has_autofocus_on(&self) -> bool {
        false
    }
}

impl FrameSource for Camera {
    fn newest(&self) -> Result<Option<Frame>, StreamLost> {
        Camera::newest(self)
    }

    fn has_autofocus_on(&self) -> bool {
        self.controls().get(&Control::FocusAutomaticContinuous) == Some(&1)
    }
}

/// Chooses actions.
pub trait Actor {
    /// Fills `action`, given one image for each of the contract's cameras, and the state input.
    fn act(&mut self, images: &[Vec<u8>], state: &[f32], action: &mut [f32]) -> Result<(), String>;
}

impl Actor for Policy {
    fn act(&mut self, images: &[Vec<u8>], state: &[f32], action: &mut [f32]) -> Result<(), String> {
        Policy::act(self, images, state, action).map_err(|error| error.to_string())
    }
}
