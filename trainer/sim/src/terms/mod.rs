//! The terms of a task file: rewards, conditions and privileged observations. They read only a [`TermContext`].

mod condition;
mod context;
mod equations;
mod field;
mod privileged;
mod progress;
mod reward;

pub(crate) use self::condition::Condition;
use self::condition::Conditions;
pub(crate) use self::context::{Point, TermContext, is_robot_body};
pub(crate) use self::equations::Equations;
pub(crate) use self::field::Field;
use self::field::FieldTerm;
pub(crate) use self::privileged::PrivilegedTerm;
pub(crate) use self::progress::{ForwardProgress, Progress};
pub(crate) use self::reward::{Reward, Step};
