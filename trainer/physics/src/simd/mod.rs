//! The back end that steps sixteen environments at once, one in each SIMD lane.
//!
//! It follows MuJoCo's equations in single precision. A block is one register of AVX-512, two of AVX2 or four of
//! NEON, and each register has an engine of its own.

mod actuation;
mod cameras;
mod collision;
mod constraint;
mod contact;
mod coordinate;
mod dynamics;
mod engine;
mod integrator;
mod kinematics;
mod mjmodel;
mod multibody;
mod outputs;
mod params;
mod passive;
mod sparse;
mod spatial;
mod state;
#[cfg(test)]
mod tests;
mod unsupported;
mod window;

use saccade_simd::{Arch, Simd};

use self::engine::Engine;
use self::integrator::Integrator;
use self::outputs::Reader;
pub use self::unsupported::Unsupported;
use self::window::Window;
use crate::{Data, F32x16, Mask, Mask16, Model, ModelParams, Outputs, Physics, State};

/// The back end for the widest instruction set that this CPU has, or the reason why the model needs MuJoCo.
pub fn new(model: &Model) -> Result<Box<dyn Physics<F32x16>>, Unsupported> {
    with_arch(Arch::new(), model)
}

fn with_arch(arch: Arch, model: &Model) -> Result<Box<dyn Physics<F32x16>>, Unsupported> {
    unsupported::check(model)?;
    // `Arch::dispatch` would also compile the engine for single lanes, where MuJoCo does nearly as well.
    match arch {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(simd) => Block::boxed(simd, model),
        #[cfg(target_arch = "x86_64")]
        Arch::V3(simd) => Block::boxed(simd, model),
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(simd) => Block::boxed(simd, model),
        _ => Err(Unsupported("a CPU with neither AVX2 nor NEON".to_owned())),
    }
}

struct Block<S: Simd> {
    engines: Vec<Engine<S>>,
    /// These keep nothing between calls, so the engines share them.
    integrator: Integrator<S>,
    reader: Reader<S>,
}

impl<S: Simd> Block<S> {
    fn boxed(simd: S, model: &Model) -> Result<Box<dyn Physics<F32x16>>, Unsupported> {
        let engines = Window::all(simd).map(|window| Engine::new(window, model)).collect::<Result<Vec<_>, _>>()?;
        let (integrator, reader) = (Integrator::new(model, &engines[0]), Reader::new(model, &engines[0]));
        Ok(Box::new(Self { engines, integrator, reader }))
    }
}

impl<S: Simd> Physics<F32x16> for Block<S> {
    fn load(&mut self, state: &State<F32x16>, params: &ModelParams<F32x16>) {
        self.engines.iter_mut().for_each(|engine| engine.load(state, params));
    }

    fn forward(&mut self) {
        for engine in &mut self.engines {
            engine.actuation.set_controls(engine.window, &[]);
            engine.forward();
        }
    }

    fn step(&mut self, ctrl: &[F32x16]) -> Mask16 {
        let mut diverged = 0;
        for engine in &mut self.engines {
            engine.actuation.set_controls(engine.window, ctrl);
            self.integrator.step(engine);
            diverged |= engine.take_diverged();
        }
        Mask16::from_bits(diverged)
    }

    fn qpos(&self, address: usize) -> F32x16 {
        let mut qpos = F32x16::default();
        self.engines.iter().for_each(|engine| engine.window.set(&mut qpos, engine.state.qpos[address]));
        qpos
    }

    fn read(&mut self, wanted: Outputs, data: &mut Data<F32x16>) {
        if wanted.contacts {
            data.contacts.clear();
        }
        self.engines.iter_mut().for_each(|engine| self.reader.read(engine, wanted, data));
    }

    fn ray_down(&self, origin: [F32x16; 3]) -> F32x16 {
        let mut distances = F32x16::default();
        for Engine { window, collision, .. } in &self.engines {
            window.set(&mut distances, collision.ray_down(window.vec3(&origin)));
        }
        distances
    }

    fn save(&self, state: &mut State<F32x16>) {
        self.engines.iter().for_each(|engine| engine.state.save(engine.window, state));
    }
}
