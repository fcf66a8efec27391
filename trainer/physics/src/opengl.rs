use std::sync::Arc;

use mujoco_rs::prelude::{MjvCamera, MjvOption};
use mujoco_rs::renderer::MjRenderer;

use crate::{Model, Mujoco};

/// MuJoCo's OpenGL renderer, offscreen, through one fixed camera. It must stay on the thread that made it.
pub struct OpenGlRenderer {
    renderer: MjRenderer,
    /// It draws this one, as last read with [`crate::Outputs::cameras`].
    pub physics: Mujoco,
}

impl OpenGlRenderer {
    /// Opens an EGL context. The error is MuJoCo's message.
    pub fn new(model: &Arc<Model>, camera: usize, [width, height]: [u32; 2], depth: bool) -> Result<Self, String> {
        // Sites are annotations, which a real camera does not see.
        let shown = MjvOption { sitegroup: [0; 6], ..MjvOption::default() };
        let builder = MjRenderer::builder().width(width).height(height).depth(depth).opts(shown);
        let renderer =
            builder.camera(MjvCamera::new_fixed(camera)).build(&model.mj).map_err(|error| error.to_string())?;
        Ok(Self { renderer, physics: Mujoco::new(model) })
    }

    /// Shows or hides a geom group.
    pub fn show_group(&mut self, group: usize, is_shown: bool) {
        self.renderer.opts_mut().geomgroup[group] = is_shown.into();
    }

    /// Gives packed RGB rows. Height fields stay as the model has them.
    pub fn render(&mut self) -> Result<&[u8], String> {
        let synced = self.renderer.sync_data(&mut self.physics.mj);
        synced.and_then(|()| self.renderer.render()).map_err(|error| error.to_string())?;
        Ok(self.renderer.rgb_flat().unwrap_or_default())
    }

    /// The last image's depth in metres, if that was asked for.
    pub fn depth(&self) -> Option<&[f32]> {
        self.renderer.depth_flat()
    }
}
