//! MuJoCo's own OpenGL renderer, with no display: the twin's camera, and the peer that ours is compared with.

use mujoco_rs::prelude::*;
use mujoco_rs::renderer::MjRenderer;
use saccade_contract::Pose;
use saccade_support::InputError;

use crate::cards::{self, Card, CardFrame};
use crate::looks::LookTerm;
use crate::moment::SceneState;
use crate::physics::{self, Physics};
use crate::source::append_sections;
use crate::task::Task;
use crate::terrain::TerrainTerm;
use crate::{describe, measurements};

const SURFACE: &str = "saccade_surface";

/// How an [`OpenGlCamera`] draws. Shadows and multisampling are always off: without a GPU they cost 100 ms a frame.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenGlOptions {
    /// Which of the policy's cameras.
    pub view: usize,
    /// Pixels across and down.
    pub size: [u32; 2],
    /// The vertical field of view in radians, or none for the scene's.
    pub fov_y: Option<f64>,
    /// Whether to read depth as well.
    pub depth: bool,
    /// Slices around curved shapes. The default of 12 is low quality.
    pub slices: u32,
    /// MJCF `<light>` elements that replace the scene's lights.
    pub lights: Option<String>,
    /// A square RGB image, half a metre wide, for the geoms on which training draws patterns.
    pub surface: Option<Vec<u8>>,
    /// Out of sight until [`OpenGlCamera::place_cards`] places them.
    pub cards: Vec<Card>,
}

impl OpenGlOptions {
    /// The scene as it was written, in colour, at low quality.
    pub fn new(view: usize, size: [u32; 2]) -> Self {
        Self { view, size, fov_y: None, depth: false, slices: 12, lights: None, surface: None, cards: Vec::new() }
    }

    /// Sections to add at the end of a scene, where they outrank its own.
    fn mjcf(&self) -> String {
        let Self { size: [width, height], slices, .. } = self;
        let (stacks, lights) = (slices / 2, self.lights.as_deref().unwrap_or_default());
        let mut mjcf = format!(
            r#"<visual><global offwidth="{width}" offheight="{height}"/><quality shadowsize="0" offsamples="0"
               numslices="{slices}" numstacks="{stacks}" numquads="1"/></visual><worldbody>{lights}</worldbody>"#
        );
        mjcf += &cards::mjcf(&self.cards);
        if let Some(surface) = &self.surface {
            let side = (surface.len() / 3).isqrt();
            mjcf += &format!(
                r#"<asset><texture name="{SURFACE}" type="2d" builtin="flat" width="{side}" height="{side}"/>
                   <material name="{SURFACE}" texture="{SURFACE}" texuniform="true" texrepeat="4 4"/></asset>"#
            );
        }
        mjcf
    }
}

/// One camera in a task's scene. It must stay on the thread that made it.
pub struct OpenGlCamera {
    renderer: MjRenderer,
    physics: Physics,
    original: MjModel,
    terrain: Vec<TerrainTerm>,
    camera: usize,
    /// The robot's last body.
    tip: usize,
    cards: Vec<Option<(CardFrame, Pose)>>,
}

impl OpenGlCamera {
    /// Opens an EGL context.
    pub fn new(task: &Task, options: &OpenGlOptions) -> Result<Self, InputError> {
        let mut model = task.source.compile(&append_sections(&task.scene.mjcf, &options.mjcf()), task.name())?;

        let camera = task.spec.observation.cameras[options.view].camera.index;
        // The task may have been fitted to a robot since its scene was written.
        for index in 0..model.cam_pos().len() {
            measurements::move_camera(&mut model, index, &describe::optical_pose(&task.model, index));
        }
        model.cam_fovy_mut().copy_from_slice(task.model.cam_fovy());
        cards::print(&mut model, &options.cards);
        if let Some(fov_y) = options.fov_y {
            // A sensor's size would outrank the angle.
            model.cam_sensorsize_mut()[camera] = [0.0; 2];
            model.cam_fovy_mut()[camera] = fov_y.to_degrees();
        }
        model.light_castshadow_mut().fill(false);
        if options.lights.is_some() {
            // The world's lights come first, and the added ones follow the scene's.
            let written = task.model.light_bodyid().iter().filter(|&&body| body == 0).count();
            model.light_active_mut()[..written].fill(false);
        }
        if let Some(surface) = &options.surface {
            cover_surfaces(task, &mut model, surface);
        }

        // Sites are annotations, which a real camera does not see.
        let shown = MjvOption { sitegroup: [0; 6], ..MjvOption::default() };
        let [width, height] = options.size;
        let builder = MjRenderer::builder().width(width).height(height).depth(options.depth).opts(shown);
        let renderer = builder.camera(MjvCamera::new_fixed(camera)).build(&model).map_err(unavailable)?;
        let tip = (0..task.model.body_pos().len()).rfind(|&body| task.is_robot_body(body)).unwrap_or(0);
        let (terrain, cards) = (task.spec.terrain.clone(), vec![None; options.cards.len()]);
        Ok(Self { renderer, physics: Physics::new(&model), original: model, terrain, camera, tip, cards })
    }

    /// Says where the options' cards are from now on, in their order. Any left out are not shown.
    pub fn place_cards(&mut self, places: &[(CardFrame, Pose)]) {
        self.cards.iter_mut().enumerate().for_each(|(index, place)| *place = places.get(index).copied());
        let shown = &mut self.renderer.opts_mut().geomgroup;
        shown[..3].fill(places.iter().all(|(holder, _)| *holder != CardFrame::Camera).into());
        shown[cards::GROUP] = (!places.is_empty()).into();
    }

    /// Draws a moment, and gives the picture as packed RGB rows. Height fields stay as the scene has them.
    pub fn draw(&mut self, moment: &SceneState) -> Result<&[u8], InputError> {
        self.physics.show(&self.original, &self.terrain, moment, 0);
        if self.cards.iter().any(Option::is_some) {
            let carrier = self.original.cam_bodyid()[self.camera] as usize;
            let camera = (carrier, describe::optical_pose(&self.original, self.camera));
            cards::hold(&mut self.physics, &self.cards, self.tip, camera);
        }
        self.renderer.sync_data(&mut self.physics.data).and_then(|()| self.renderer.render()).map_err(unavailable)?;
        Ok(self.renderer.rgb_flat().unwrap_or_default())
    }

    /// The last picture's depth in metres, if the options asked for it.
    pub fn depth(&self) -> Option<&[f32]> {
        self.renderer.depth_flat()
    }
}

fn cover_surfaces(task: &Task, model: &mut MjModel, surface: &[u8]) {
    // A scene with `discardvisual` keeps neither.
    let added = [MjtObjBase::mjOBJ_TEXTURE, MjtObjBase::mjOBJ_MATERIAL].map(|kind| model.name_to_id(kind, SURFACE));
    let [Some(texture), Some(material)] = added else { return };
    let start = model.tex_adr()[texture] as usize;
    model.tex_data_mut()[start..][..surface.len()].copy_from_slice(surface);
    for term in &task.spec.looks {
        if let LookTerm::Pattern { geom, .. } = term {
            physics::set_material(model, geom.index, material);
            model.geom_rgba_mut()[geom.index] = [1.0; 4];
        }
    }
}

fn unavailable(error: RendererError) -> InputError {
    let remedy = "run scripts/setup, which installs EGL and Mesa's software renderer";
    InputError::new("OpenGL", format!("MuJoCo's renderer does not start: {error}"), remedy)
}
