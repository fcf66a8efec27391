//! Printed cards in an OpenGL camera's scene, such as a calibration board.

use std::fmt::Write;

use mujoco_rs::prelude::*;
use saccade_contract::Pose;

use crate::physics::Physics;

/// The geom group that they are drawn in.
pub(crate) const GROUP: usize = 5;
const OUT_OF_SIGHT: Pose = Pose { position: [0.0, 0.0, -1000.0], ..Pose::IDENTITY };

/// A flat picture with a white back. Its frame is at its middle: x right, y down and z into the card.
#[derive(Clone, Debug)]
pub struct Card {
    /// Packed rows of grey.
    pub grey: Vec<u8>,
    /// Pixels across and down.
    pub pixels: [u32; 2],
    /// Metres across and down.
    pub size: [f64; 2],
}

/// The frame that a card's pose is given in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CardFrame {
    /// The world's.
    World,
    /// That of the robot's last body.
    Tip,
    /// The camera's optical frame. Nothing but cards is then drawn, so that nothing is in the way.
    Camera,
}

fn name(index: usize) -> String {
    format!("saccade_card_{index}")
}

/// Sections for the end of a scene, where the cards' bodies come after all others. Naming a body in an
/// `<exclude>` keeps a scene's `fusestatic` from merging it into the world.
pub(crate) fn mjcf(cards: &[Card]) -> String {
    let mut mjcf = String::new();
    for (index, Card { pixels: [width, height], size, .. }) in cards.iter().enumerate() {
        let (name, [x, y]) = (name(index), size.map(|side| side / 2.0));
        let inert = format!(r#"group="{GROUP}" contype="0" conaffinity="0" rgba="1 1 1 1""#);
        let _ = write!(
            mjcf,
            r#"<asset><texture name="{name}" type="2d" builtin="flat" width="{width}" height="{height}"/>
               <material name="{name}" texture="{name}" emission="0.35" specular="0"/></asset>
               <worldbody><body name="{name}">
               <geom type="plane" size="{x} {y} 1" quat="0 1 0 0" material="{name}" {inert}/>
               <geom type="box" size="{x} {y} 0.0002" pos="0 0 0.0005" {inert}/></body></worldbody>
               <contact><exclude body1="world" body2="{name}"/></contact>"#
        );
    }
    mjcf
}

/// Fills the textures that [`mjcf`] made room for.
pub(crate) fn print(model: &mut MjModel, cards: &[Card]) {
    for (index, card) in cards.iter().enumerate() {
        let Some(texture) = model.name_to_id(MjtObjBase::mjOBJ_TEXTURE, &name(index)) else { continue };
        let start = model.tex_adr()[texture] as usize;
        let pixels = model.tex_data_mut()[start..].chunks_mut(3).take((card.pixels[0] * card.pixels[1]) as usize);
        pixels.zip(&card.grey).for_each(|(pixel, &grey)| pixel.fill(grey));
    }
}

/// Moves the cards in a scene whose bodies have been placed. `camera` is its body and its optical pose in that.
pub(crate) fn hold(physics: &mut Physics, places: &[Option<(CardFrame, Pose)>], tip: usize, camera: (usize, Pose)) {
    let first = physics.model().body_pos().len() - places.len();
    for (body, place) in (first..).zip(places) {
        let pose = match place {
            None => OUT_OF_SIGHT,
            Some((CardFrame::World, pose)) => *pose,
            Some((CardFrame::Tip, pose)) => body_pose(physics, tip).then(pose),
            Some((CardFrame::Camera, pose)) => body_pose(physics, camera.0).then(&camera.1).then(pose),
        };
        physics.move_body(body, &pose);
    }
    physics.data.kinematics();
}

fn body_pose(physics: &Physics, body: usize) -> Pose {
    Pose { position: physics.data.xpos()[body], orientation: physics.data.xquat()[body] }
}
