//! MuJoCo's own OpenGL renderer, with no display: the twin's camera, and the reference that ours is compared with.

use std::path::Path;
use std::sync::Arc;

use saccade_contract::Pose;
use saccade_physics::{Data, Model, ModelParams, Object, OpenGlRenderer, Outputs, Physics, State};
use saccade_support::InputError;

use super::{Card, CardFrame, SceneState, cards};
use crate::randomise::{Clutter, TerrainTerm, VisualTerm};
use crate::source::{append_sections, bracket, move_camera, square_photo};
use crate::task::Task;

const SURFACE: &str = "saccade_surface";
const OUT_OF_SIGHT: Pose = Pose { position: [0.0, 0.0, -1000.0], ..Pose::IDENTITY };

/// A square image that is repeated over a surface.
#[derive(Clone, Debug)]
pub struct Surface {
    /// Packed rows.
    pub rgb: Vec<u8>,
    /// Its width.
    pub metres: f64,
}

impl Surface {
    /// The middle of a JPEG or PNG file.
    pub fn of_photo(file: &Path, metres: f64) -> Result<Self, InputError> {
        square_photo(file).map(|rgb| Self { rgb, metres })
    }
}

/// How an [`OpenGlCamera`] draws. Multisampling is always off, because it is slow without a GPU.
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
    /// Texels along each side of a light's shadow map, or zero for no shadows.
    pub shadow_size: u32,
    /// For the geoms on which training draws random textures.
    pub surface: Option<Surface>,
    /// Chooses the colours of the task's clutter.
    pub seed: u64,
    /// Out of sight until [`OpenGlCamera::place_cards`] places them.
    pub cards: Vec<Card>,
}

impl OpenGlOptions {
    /// The unmodified scene, in colour, at low quality.
    pub fn new(view: usize, size: [u32; 2]) -> Self {
        let (lights, surface, cards) = Default::default();
        Self { view, size, fov_y: None, depth: false, slices: 12, lights, shadow_size: 0, surface, seed: 0, cards }
    }

    /// Sections to add at the end of a scene, where they override its own.
    fn mjcf(&self) -> String {
        let Self { size: [width, height], slices, shadow_size, .. } = self;
        let (stacks, lights) = (slices / 2, self.lights.as_deref().unwrap_or_default());
        let mut mjcf = format!(
            r#"<visual><global offwidth="{width}" offheight="{height}"/><quality shadowsize="{shadow_size}" offsamples="0"
               numslices="{slices}" numstacks="{stacks}" numquads="1"/></visual><worldbody>{lights}</worldbody>"#
        );
        mjcf += &cards::mjcf(&self.cards);
        if let Some(Surface { rgb, metres }) = &self.surface {
            let (side, repeats) = ((rgb.len() / 3).isqrt(), 2.0 / metres);
            mjcf += &format!(
                r#"<asset><texture name="{SURFACE}" type="2d" builtin="flat" width="{side}" height="{side}"/>
                   <material name="{SURFACE}" texture="{SURFACE}" texuniform="true" texrepeat="{repeats} {repeats}"/></asset>"#
            );
        }
        mjcf
    }
}

/// One camera in a task's scene. It must stay on the thread that made it.
pub struct OpenGlCamera {
    renderer: OpenGlRenderer,
    model: Arc<Model>,
    state: State,
    params: ModelParams,
    data: Data,
    terrain: Vec<TerrainTerm>,
    clutter: Option<Clutter>,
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
        for index in 0..model.count(Object::Camera) {
            move_camera(&mut model, index, &task.model.optical_pose(index));
            model.set_fovy(index, task.model.cam_fovy()[index]);
        }
        bracket(&model, camera).into_iter().for_each(|geom| model.hide(geom));
        cards::fill_textures(&mut model, &options.cards);
        if let Some(fov_y) = options.fov_y {
            model.clear_sensor_size(camera);
            model.set_fovy(camera, fov_y.to_degrees());
        }
        // The world's lights come first, and the added ones follow the scene's.
        let replaced = task.model.light_bodyid().iter().filter(|&&body| body == 0 && options.lights.is_some());
        model.disable_lights(replaced.count());
        if let Some(surface) = &options.surface {
            cover_surfaces(task, &mut model, &surface.rgb);
        }
        let clutter = task.spec.clutter().cloned();
        clutter.iter().for_each(|clutter| clutter.paint(&mut model, options.seed));

        let (state, params, model) = (State::new(&model), ModelParams::new(&model), Arc::new(model));
        let renderer = OpenGlRenderer::new(&model, camera, options.size, options.depth).map_err(unavailable)?;
        let tip = (0..task.model.count(Object::Body)).rfind(|&body| task.is_robot_body(body)).unwrap_or(0);
        let (terrain, cards) = (task.spec.terrain.clone(), vec![None; options.cards.len()]);
        Ok(Self { renderer, model, state, params, data: Data::default(), terrain, clutter, camera, tip, cards })
    }

    /// Says where the options' cards are from now on, in their order. Any left out are not shown.
    pub fn place_cards(&mut self, places: &[(CardFrame, Pose)]) {
        self.cards.iter_mut().enumerate().for_each(|(index, place)| *place = places.get(index).copied());
        let shows_scene = places.iter().all(|(frame, _)| *frame != CardFrame::Camera);
        (0..3).for_each(|group| self.renderer.show_group(group, shows_scene));
        self.renderer.show_group(cards::GROUP, !places.is_empty());
    }

    /// Puts the camera's optical frame at `pose` in its body's, from now on.
    pub fn move_to(&mut self, pose: &Pose) {
        self.renderer.physics.move_camera(self.camera, pose);
    }

    /// Renders a state, as packed RGB rows. Height fields stay as the scene has them.
    pub fn draw(&mut self, state: &SceneState) -> Result<&[u8], InputError> {
        state.apply(&self.model, &self.terrain, self.clutter.as_ref(), 0, &mut self.state, &mut self.params);
        // Whoever lays out cards clears the table first.
        if self.cards.iter().any(Option::is_some) {
            self.clutter.iter().flat_map(Clutter::geoms).for_each(|&geom| self.params.geom_scale[geom] = 0.0);
        }
        self.compute_poses();
        let camera_body = self.data.body_pose(self.model.cam_bodyid(self.camera));
        // The cards' bodies come after all others.
        for (body, place) in (0..self.model.count(Object::Body)).rev().zip(self.cards.iter().rev()) {
            let pose = match place {
                None => OUT_OF_SIGHT,
                Some((CardFrame::World, pose)) => *pose,
                Some((CardFrame::Tip, pose)) => self.data.body_pose(self.tip).then(pose),
                Some((CardFrame::Camera, pose)) => camera_body.then(&self.model.optical_pose(self.camera)).then(pose),
            };
            self.params.set_body_pose(body, pose);
        }
        self.compute_poses();
        self.renderer.render().map_err(unavailable)
    }

    /// The last image's depth in metres, if the options asked for it.
    pub fn depth(&self) -> Option<&[f32]> {
        self.renderer.depth()
    }

    fn compute_poses(&mut self) {
        self.renderer.physics.load(&self.state, &self.params);
        self.renderer.physics.read(Outputs { cameras: true, ..Outputs::default() }, &mut self.data);
    }
}

fn cover_surfaces(task: &Task, model: &mut Model, surface: &[u8]) {
    // A scene with `discardvisual` keeps neither.
    let added = [Object::Texture, Object::Material].map(|kind| model.id(kind, SURFACE));
    let [Some(texture), Some(material)] = added else { return };
    model.set_texture(texture, surface);
    task.spec.looks.iter().filter_map(VisualTerm::surface).for_each(|geom| model.set_material(geom.index, material));
}

fn unavailable(error: String) -> InputError {
    let remedy = "run scripts/setup, which installs EGL and Mesa's software renderer";
    InputError::new("OpenGL", format!("MuJoCo's renderer does not start: {error}"), remedy)
}
