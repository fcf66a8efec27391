use crate::{Data, ModelParams, Outputs, State};

/// No stable simulation moves or turns this fast. MuJoCo's own limit, 1e10, would swamp any running statistics.
pub const DIVERGED_SPEED: f64 = 1e4;

/// A lane whose state was not finite, or reached [`DIVERGED_SPEED`]. It is of no use until it is loaded again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Diverged {
    /// The degree of freedom that showed it.
    pub dof: usize,
}

/// One thread's scratch for stepping several environments of one model in lockstep, each in its own lane.
///
/// A lane's results depend only on what was loaded into it and on its controls: not on the other lanes, nor on what
/// ran before. Once warm, no method allocates. Every implementation must pass the suite in `conformance.rs`.
pub trait Physics: Send {
    /// How many environments it steps at once.
    fn lanes(&self) -> usize;

    /// Puts an environment into a lane.
    fn load(&mut self, lane: usize, state: &State, params: &ModelParams);

    /// Computes every lane's dynamics with zero controls, without advancing time, as `mj_forward` does.
    fn forward(&mut self);

    /// Advances every lane by one timestep, and says which diverged. `ctrl` holds one lane's controls after another.
    fn step(&mut self, ctrl: &[f64]) -> &[Option<Diverged>];

    /// One element of a lane's `qpos`. It must be cheap, because backlash needs it at every timestep.
    fn qpos(&self, lane: usize, address: usize) -> f64;

    /// Fills `qpos`, `qvel` and the `wanted` outputs, and leaves the rest of `data` as it is.
    fn read(&mut self, lane: usize, wanted: Outputs, data: &mut Data);

    /// The distance from `origin` straight down to the nearest geom of the world body, leaving out meshes. The lane's
    /// poses must have been read.
    fn ray_down(&self, lane: usize, origin: [f64; 3]) -> Option<f64>;

    /// Takes a lane's state out.
    fn save(&self, lane: usize, state: &mut State);
}
