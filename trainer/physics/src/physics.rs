use crate::{Data, ModelParams, Outputs, Real, State};

/// No stable simulation moves or turns this fast. MuJoCo's own limit, 1e10, would swamp any running statistics.
pub const DIVERGED_SPEED: f64 = 1e4;

/// One thread's scratch for stepping a block of environments of one model in lockstep, one in each lane of `R`.
///
/// A lane's results depend only on what was loaded into it and on its controls: not on the other lanes, nor on what
/// ran before. Once warm, no method allocates. Every implementation must pass the suite in `conformance.rs`.
pub trait Physics<R: Real>: Send {
    /// Puts a block in. This happens at every control step, so it must be cheap.
    fn load(&mut self, state: &State<R>, params: &ModelParams<R>);

    /// Computes the dynamics with zero controls, without advancing time, as `mj_forward` does.
    fn forward(&mut self);

    /// Advances one timestep. Gives the lanes that diverged: their state was not finite, or reached
    /// [`DIVERGED_SPEED`]. They may be stepped further, but are of no use until the next load.
    fn step(&mut self, ctrl: &[R]) -> R::Mask;

    /// The degree of freedom that showed the last step's divergence, if the back end knows.
    fn diverged_dof(&self) -> Option<usize> {
        None
    }

    /// One element of `qpos`. It must be cheap, because backlash needs it at every timestep.
    fn qpos(&self, address: usize) -> R;

    /// Fills `qpos`, `qvel` and the `wanted` outputs, and leaves the rest of `data` as it is.
    fn read(&mut self, wanted: Outputs, data: &mut Data<R>);

    /// The distance from `origin` straight down to the nearest geom of the world body, leaving out meshes, or
    /// infinity. The poses must have been read.
    fn ray_down(&self, origin: [R; 3]) -> R;

    /// Takes the block out, into a state of the same model.
    fn save(&self, state: &mut State<R>);
}
