//! Primitives that collide in place of other geoms on the SIMD physics, which is slow with those or lacks them.

use std::sync::Arc;

use saccade_physics::{Model, Object};

use crate::values::{FITTED, geoms_named};

/// The model for MuJoCo, in which no fitted primitive collides, and the one for the SIMD physics.
pub(super) fn models(mut model: Model) -> [Arc<Model>; 2] {
    let owner = |geom: usize| Some((geom, model.name(Object::Geom, geom)?.split_once(FITTED)?.0));
    let (fitted, owners): (Vec<usize>, Vec<&str>) = (0..model.count(Object::Geom)).filter_map(owner).unzip();
    if fitted.is_empty() {
        let model = Arc::new(model);
        return [model.clone(), model];
    }
    let mut simd_model = model.clone();
    let replaced = owners.iter().flat_map(|name| geoms_named(&model, name)).filter(|geom| !fitted.contains(geom));
    replaced.for_each(|geom| simd_model.disable_collisions(geom));
    fitted.into_iter().for_each(|geom| model.disable_collisions(geom));
    [model.into(), simd_model.into()]
}
