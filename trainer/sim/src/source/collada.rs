//! Reads the triangles of a COLLADA (`.dae`) file, in metres. As in ROS, its `up_axis` is ignored.
//!
//! `mesh-loader` reads the geometries. It would leave a node's translation in the file's unit, and place each geometry
//! only once, so the scene's nodes are followed here.

use std::collections::HashMap;

use glam::{Mat4, Vec3};
use roxmltree::{Document, Node};
use saccade_support::files::decode_text;

use super::xml;

const MAX_NODES: usize = 10_000;
const MAX_CORNERS: usize = 30_000_000;

/// Three for each triangle.
pub(super) fn corners(bytes: &[u8]) -> Result<Vec<Vec3>, String> {
    let text = xml::strict(decode_text(bytes).ok_or("it is not text")?);
    let document = Document::parse(&text).map_err(|error| error.to_string())?;
    let all = |tag: &'static str| document.descendants().filter(move |node| node.has_tag_name(tag));
    let geometries = geometries(&all("library_geometries").map(|node| &text[node.range()]).collect::<String>())?;
    let by_id: HashMap<_, _> = document.descendants().filter_map(|node| Some((node.attribute("id")?, node))).collect();

    let unit =
        all("unit").find_map(|unit| unit.attribute("meter")?.trim().replace(',', ".").parse().ok()).unwrap_or(1.0);
    let scene = all("instance_visual_scene").find_map(|instance| by_id.get(target(instance)).copied());
    let Some(scene) = scene.or(all("visual_scene").next()) else {
        return Ok(geometries.into_iter().flat_map(|(_, corners)| corners).map(|corner| corner * unit).collect());
    };
    let (mut corners, mut pending) = (Vec::new(), vec![(scene, Mat4::from_scale(Vec3::splat(unit)))]);
    for _ in 0..MAX_NODES {
        let Some((node, outer)) = pending.pop() else { return Ok(corners) };
        let frame = node.children().filter_map(transform).fold(outer, |frame, inner| frame * inner);
        for child in node.children() {
            match child.tag_name().name() {
                "node" => pending.push((child, frame)),
                "instance_node" => pending.extend(by_id.get(target(child)).map(|&node| (node, frame))),
                "instance_geometry" if corners.len() < MAX_CORNERS => {
                    let (start, own) = (corners.len(), geometries.iter().filter(|(id, _)| id == target(child)));
                    corners.extend(own.flat_map(|(_, own)| own).map(|&corner| frame.transform_point3(corner)));
                    // A mirror turns faces inside out.
                    corners[start..].chunks_mut(3).filter(|_| frame.determinant() < 0.0).for_each(<[_]>::reverse);
                }
                "instance_geometry" => return Err(format!("it has over {} triangles", MAX_CORNERS / 3)),
                _ => {}
            }
        }
        pending.truncate(MAX_NODES);
    }
    Err(format!("its scene has over {MAX_NODES} nodes"))
}

/// Each one's id and corners.
fn geometries(libraries: &str) -> Result<Vec<(String, Vec<Vec3>)>, String> {
    let text = format!(r#"<COLLADA version="1.4.1">{libraries}</COLLADA>"#);
    // The reader indexes with the file's numbers unchecked.
    let scene = std::panic::catch_unwind(|| mesh_loader::collada::from_str(&text));
    let scene = scene.map_err(|_| "its indices do not fit its arrays")?.map_err(|error| error.to_string())?;
    let corners = |mesh: &mesh_loader::Mesh| {
        mesh.faces.as_flattened().iter().map(|&at| Vec3::from(mesh.vertices[at as usize])).collect()
    };
    Ok(scene.meshes.iter().map(|mesh| (mesh.name.clone(), corners(mesh))).collect())
}

fn target<'a>(instance: Node<'a, '_>) -> &'a str {
    instance.attribute("url").unwrap_or_default().trim_start_matches('#')
}

/// None for an element of any other kind.
fn transform(element: Node) -> Option<Mat4> {
    let numbers = element.text()?.split_whitespace().map(|word| word.replace(',', ".").parse().ok());
    Some(match (element.tag_name().name(), &numbers.collect::<Option<Vec<f32>>>()?[..]) {
        ("matrix", rows) if rows.len() == 16 => Mat4::from_cols_slice(rows).transpose(),
        ("translate", &[x, y, z]) => Mat4::from_translation(Vec3 { x, y, z }),
        ("scale", &[x, y, z]) => Mat4::from_scale(Vec3 { x, y, z }),
        ("rotate", &[x, y, z, degrees]) => {
            Mat4::from_axis_angle(Vec3 { x, y, z }.try_normalize()?, degrees.to_radians())
        }
        _ => return None,
    })
}
