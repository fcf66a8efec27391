//! The terms of a task file: rewards, conditions and privileged observations. They read only a [`TermContext`].
//!
//! Each is computed for a whole block of environments at once, so a condition gives a mask.

mod condition;
mod context;
mod equations;
mod locomotion;
mod privileged;
mod reward;
mod vector;

use self::condition::Conditions;
pub(crate) use self::condition::{Condition, Stage};
pub(crate) use self::context::{ForwardProgress, Point, Progress, TermContext, is_robot_body};
pub(crate) use self::equations::Equations;
pub(crate) use self::privileged::{Field, PrivilegedTerm};
pub(crate) use self::reward::{Reward, Step};
