//! The names, shapes and initial distributions of parameters.

use std::ops::{Deref, Range};

/// A parameter's index in its [`ParamSpecs`].
pub type ParamId = usize;

/// How a parameter is initialised.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// To this value.
    Constant(f64),
    /// With this gain.
    Orthogonal(f64),
    /// With this standard deviation, before truncation at two of them.
    TruncatedNormal(f64),
    /// Within plus or minus this.
    Uniform(f64),
}

/// One parameter.
#[derive(Clone, Debug)]
pub struct ParamSpec {
    /// As checkpoints and ONNX files store it.
    pub name: String,
    /// Row-major.
    pub shape: Vec<usize>,
    pub(crate) init: Init,
    /// Its place in the flat vector of all parameters.
    pub(crate) span: Range<usize>,
}

/// The parameters of one or more networks. Those that one optimiser trains must be consecutive.
#[derive(Clone, Debug, Default)]
pub struct ParamSpecs(Vec<ParamSpec>);

impl ParamSpecs {
    /// Appends a parameter, whose id is the length so far.
    pub fn add(&mut self, name: impl Into<String>, shape: &[usize], init: Init) -> ParamId {
        let span = self.size()..self.size() + shape.iter().product::<usize>();
        self.0.push(ParamSpec { name: name.into(), shape: shape.to_vec(), init, span });
        self.len() - 1
    }

    /// Elements in all the parameters.
    pub fn size(&self) -> usize {
        self.last().map_or(0, |last| last.span.end)
    }

    pub(crate) fn span(&self, ids: &Range<ParamId>) -> Range<usize> {
        self[ids.start].span.start..self[ids.end - 1].span.end
    }
}

impl Deref for ParamSpecs {
    type Target = [ParamSpec];

    fn deref(&self) -> &[ParamSpec] {
        &self.0
    }
}
