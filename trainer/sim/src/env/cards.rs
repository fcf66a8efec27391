//! Printed cards in an OpenGL camera's scene, such as a calibration board.

use std::fmt::Write;

use saccade_physics::{Model, Object};

/// The geom group that they are drawn in.
pub(super) const GROUP: usize = 5;

/// A flat image with a white back. Its frame is at its middle: x right, y down and z into the card.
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
pub(super) fn mjcf(cards: &[Card]) -> String {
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
pub(super) fn fill_textures(model: &mut Model, cards: &[Card]) {
    for (index, card) in cards.iter().enumerate() {
        let Some(texture) = model.id(Object::Texture, &name(index)) else { continue };
        model.set_texture(texture, &card.grey.iter().flat_map(|&grey| [grey; 3]).collect::<Vec<_>>());
    }
}
