//! What a policy observes and commands, and the robot it runs on.
//!
//! The simulator and the runtime both call [`Contract::observe`] and [`Contract::advance_goal`], so the two cannot
//! disagree about layout, units or scaling. Everything is in SI units: metres, radians and seconds.

mod action;
mod binding;
mod camera;
mod contract;
mod controls;
mod joint;
mod measured;
mod migration;
mod observation;
mod policy_file;
mod pose;
mod ramp;
mod resample;
mod robot;
mod robot_edit;
mod servo;
mod validation;
mod view;

pub use action::{ActionMapping, NonFiniteAction};
pub use binding::Binding;
pub use camera::{Intrinsics, LensModel};
pub use contract::{Contract, Tensors};
pub use controls::{CameraControls, Control};
pub use joint::{Joint, from_microradians, to_microradians};
pub use measured::{Inertial, Mechanics, PoseError, Response, Sweep};
pub use observation::{History, ObservationTerm, Quantity, Readings, UserCommand};
pub use policy_file::{ACTION_OUTPUT, PolicyFile, PolicyMetadata, ReferenceCase, STATE_INPUT};
pub use pose::Pose;
pub use ramp::Ramp;
pub use resample::Resampler;
pub use robot::{Body, ControllerKind, FrameFormat, Geometry, Hinge, Link, Robot, RobotCamera, Shape};
pub use servo::{Actuator, Servo};
pub use view::{PolicyCamera, brightness};
