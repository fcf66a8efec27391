//! The control loop against the real supervisor, with no waiting.

mod bench;
mod cameras;
mod limits;
mod operating;
mod running;
mod stopping;
mod touring;
