//! The layers that networks are made of.

use crate::specs::ParamId;

pub(crate) const LAYER_NORM_EPSILON: f64 = 1e-5;
pub(crate) const RENORM_EPSILON: f64 = 1e-3;
/// Batch renormalisation's limits on its two corrections.
pub(crate) const RENORM_MAX_RATIO: f64 = 3.0;
pub(crate) const RENORM_MAX_SHIFT: f64 = 5.0;

/// Layers applied one after another.
pub type Sequential = Vec<Layer>;

/// One operation on a batch. Those that PyTorch has too have its defaults.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names are PyTorch's")]
pub enum Layer {
    /// Made by [`crate::Network::input`].
    Input { index: usize, width: usize },
    /// Made by [`crate::Network::images`]. Gives floats, with the frames stacked as channels.
    /// The shape is a frame's rows, columns and channels.
    Images { index: usize, frames: usize, shape: [usize; 3], gains: FrameGains },
    /// Made by [`crate::Network::concat`].
    Concat,
    /// Made by [`crate::Network::gate`].
    Gate,
    /// Adds the value from this many layers earlier in its [`Sequential`].
    Residual(usize),
    /// Copies its input for each of this many members. Later values are members × rows × width.
    Ensemble(usize),
    /// The weight is outputs × inputs or, in an ensemble, members × inputs × outputs.
    Linear { weight: ParamId, bias: ParamId },
    /// The weight is outputs × inputs × rows × columns.
    Conv2d { weight: ParamId, bias: ParamId, stride: usize, padding: usize },
    /// With channels last.
    Flatten,
    /// Over the last axis.
    LayerNorm { weight: ParamId, bias: ParamId },
    /// Each member of an ensemble has its own statistics.
    BatchRenorm(BatchRenorm),
    /// (x − mean) × scale for each element, with parameters that no gradient trains.
    Standardise { mean: ParamId, scale: ParamId },
    /// With this rate, if the pass has [`crate::Mode::dropout`].
    Dropout(f64),
    /// It passes a NaN on.
    Relu,
    /// With a slope of 0.01.
    LeakyRelu,
    /// With α = 1.
    Elu,
    /// Exact, not the tanh approximation.
    Gelu,
    /// The hyperbolic tangent.
    Tanh,
    /// Over the last axis.
    LogSoftmax,
    /// To this lower and upper bound.
    Clamp(f64, f64),
    /// As a float.
    ArgMax,
}

impl Layer {
    /// The parameters that it has a gradient for.
    pub(crate) fn trainable(self) -> Option<[ParamId; 2]> {
        match self {
            Self::Linear { weight, bias }
            | Self::Conv2d { weight, bias, .. }
            | Self::LayerNorm { weight, bias }
            | Self::BatchRenorm(BatchRenorm { weight, bias, .. }) => Some([weight, bias]),
            Self::Standardise { mean, scale } => Some([mean, scale]),
            _ => None,
        }
    }
}

/// How a stack of frames becomes floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameGains {
    /// A frame x becomes this times x / 255 − 0.5.
    pub image: f64,
    /// If it is positive, each frame x but the newest becomes this times (y − x) / 255 instead, where y is the next.
    pub difference: f64,
}

impl Default for FrameGains {
    /// Every frame becomes x / 255 − 0.5.
    fn default() -> Self {
        Self { image: 1.0, difference: 0.0 }
    }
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
