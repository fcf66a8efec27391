//! What a policy observes and commands, and the robot it runs on.
//!
//! A [`PolicyState`] and the simulator both call [`Contract::observe`] and [`Contract::advance_goal`], so training and
//! deployment cannot disagree about layout, units or scaling. Everything is in SI units: metres, radians and seconds.

mod binding;
mod camera_view;
mod contract;
mod intrinsics;
mod joint;
pub mod onnx;
mod policy_file;
mod policy_state;
mod pose;
mod ramp;
mod resample;
mod robot;
mod validation;

pub use binding::Binding;
pub use camera_view::CameraView;
pub use contract::Contract;
pub use contract::action::{ActionMapping, NonFiniteAction};
pub use contract::camera::{PolicyCamera, brightness};
pub use contract::estimate::EstimateTerm;
pub use contract::observation::{History, Imu, ObservationTerm, Quantity, Readings, STANDING_COMMAND, UserCommand};
pub use contract::tensors::{ACTION_OUTPUT, ESTIMATE_OUTPUT, HIDDEN_INPUT, HIDDEN_OUTPUT, STATE_INPUT, Tensors};
pub use intrinsics::{Intrinsics, LensModel};
pub use joint::{Joint, from_microradians, to_microradians};
pub use policy_file::{PolicyFile, PolicyMetadata, ReferenceCase};
pub use policy_state::PolicyState;
pub use pose::Pose;
pub use ramp::Ramp;
pub use resample::{DepthResampler, Resampler};
pub use robot::calibration::{Inertial, Mechanics, PoseError, Response, Sweep};
pub use robot::controls::{CameraControls, Control};
pub use robot::go2::{GO2_JOINTS, GO2_MODEL, Safety};
pub use robot::link::{Capabilities, ControllerKind, Link};
pub use robot::maker::{MakerCollisions, MakerModel, MakerPart};
pub use robot::reference::ReferenceView;
pub use robot::servo::{Actuator, Servo};
pub use robot::{Body, BodyJoint, FrameFormat, Geometry, Robot, RobotCamera, Shape};
