//! The layers that networks are made of.

use crate::specs::ParamId;

pub(crate) const LAYER_NORM_EPSILON: f64 = 1e-5;
pub(crate) const RENORM_EPSILON: f64 = 1e-3;

/// Layers applied one after another.
pub type Sequential = Vec<Layer>;

/// One operation on a batch. Those that PyTorch has too have its defaults.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names are PyTorch's")]
pub enum Layer {
    /// Made by [`crate::Network::input`].
    Input {
        index: usize,
        width: usize,
    },
    /// Made by [`crate::Network::images`]. Gives x / 255 − 0.5, with the frames stacked as channels.
    Images {
        index: usize,
        frames: usize,
        /// Rows, columns and channels.
        shape: [usize; 3],
    },
    /// Made by [`crate::Network::concat`].
    Concat,
    /// Adds the value from this many layers earlier in its [`Sequential`].
    Residual(usize),
    /// Copies its input for each of this many members. Later values are members × rows × width.
    Ensemble(usize),
    /// The weight is outputs × inputs or, in an ensemble, members × inputs × outputs.
    Linear {
        weight: ParamId,
        bias: ParamId,
    },
    Conv2d {
        weight: ParamId,
        bias: ParamId,
        stride: usize,
        padding: usize,
    },
    /// With channels last.
    Flatten,
    LayerNorm {
        weight: ParamId,
        bias: ParamId,
    },
    BatchRenorm(BatchRenorm),
    Standardise(Standardise),
    Dropout(f64),
    Relu,
    LeakyRelu,
    Elu,
    Gelu,
    Tanh,
    LogSoftmax,
    Clamp(f64, f64),
    /// As a float.
    ArgMax,
}

/// Batch renormalisation (Ioffe, 2017).
#[derive(Clone, Copy, Debug)]
pub struct BatchRenorm {
    /// The learned scale.
    pub weight: ParamId,
    /// The learned shift.
    pub bias: ParamId,
    /// The running mean, the running variance and the number of batches in them. No gradient trains these.
    pub running: [ParamId; 3],
    /// The share of the running statistics that each batch leaves.
    pub momentum: f64,
    /// It is plain batch normalisation for this many batches.
    pub warmup_steps: u64,
}

/// (x − mean) × scale, with parameters that no gradient trains.
#[derive(Clone, Copy, Debug)]
pub struct Standardise {
    /// One for each element.
    pub mean: ParamId,
    /// One for each element.
    pub scale: ParamId,
}
