//! The control loop against the real supervisor, with no waiting.

mod bench;
mod cameras;
mod limits;
mod links;
mod operating;
mod running;
mod stopping;
mod trajectories;
