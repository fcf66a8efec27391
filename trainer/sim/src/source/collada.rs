//! Reads the triangles of a COLLADA (`.dae`) file, in metres. As in ROS, its `up_axis` is ignored.
//!
//! `mesh-loader` would leave a node's translation in the file's unit, place each geometry only once, and panic on an index
//! that is out of range.

use std::collections::HashMap;
use std::str::FromStr;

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
    let by_id: HashMap<_, _> = document.descendants().filter_map(|node| Some((node.attribute("id")?, node))).collect();
    let mut geometries = Vec::new();
    for mesh in all("mesh") {
        let id = mesh.parent().and_then(|geometry| geometry.attribute("id")).unwrap_or_default();
        geometries.push((id, triangles(mesh).ok_or_else(|| format!("the indices of `{id}` do not fit its arrays"))?));
    }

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
                    let (start, own) = (corners.len(), geometries.iter().filter(|(id, _)| *id == target(child)));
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

/// Polygons are taken to be convex, and lines are left out.
fn triangles(mesh: Node) -> Option<Vec<Vec3>> {
    let (mut corners, mut points) = (Vec::new(), None);
    let kinds = ["triangles", "polylist", "polygons", "trifans", "tristrips"];
    for primitive in mesh.children().filter(|child| kinds.contains(&child.tag_name().name())) {
        let (kind, points) = (primitive.tag_name().name(), points.get_or_insert_with(|| positions(mesh)).as_ref()?);
        let stride = children(primitive, "input").map(|input| attribute(input, "offset", 0)).max()?.checked_add(1)?;
        let offset = attribute(input(primitive, "VERTEX")?, "offset", 0);
        let sizes = children(primitive, "vcount").next().map_or(Some(Vec::new()), numbers::<usize>)?;
        for list in children(primitive, "p") {
            let indices = numbers::<usize>(list)?.into_iter().skip(offset).step_by(stride);
            let all: Vec<_> = indices.map(|index| points.get(index).copied()).collect::<Option<_>>()?;
            let (mut rest, whole) = (&all[..], [all.len()]);
            if kind == "triangles" {
                corners.extend(&all[..all.len() / 3 * 3]);
                continue;
            }
            for &size in if kind == "polylist" { &sizes[..] } else { &whole } {
                let face = rest.split_off(..size)?;
                corners.extend((2..size).flat_map(|last| match kind {
                    "tristrips" if last % 2 == 0 => [face[last - 2], face[last - 1], face[last]],
                    "tristrips" => [face[last - 1], face[last - 2], face[last]],
                    _ => [face[0], face[last - 1], face[last]],
                }));
            }
        }
    }
    Some(corners)
}

fn positions(mesh: Node) -> Option<Vec<Vec3>> {
    let id = input(children(mesh, "vertices").next()?, "POSITION")?.attribute("source")?.trim_start_matches('#');
    let source = children(mesh, "source").find(|source| source.attribute("id") == Some(id))?;
    let accessor = source.descendants().find(|node| node.has_tag_name("accessor"))?;
    let values = numbers::<f32>(children(source, "float_array").next()?)?;
    let rows = values.get(attribute(accessor, "offset", 0)..)?.chunks_exact(attribute(accessor, "stride", 3).max(3));
    Some(rows.map(Vec3::from_slice).collect())
}

fn children<'a, 'b>(parent: Node<'a, 'b>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'b>> {
    parent.children().filter(move |child| child.has_tag_name(tag))
}

fn input<'a, 'b>(parent: Node<'a, 'b>, semantic: &str) -> Option<Node<'a, 'b>> {
    children(parent, "input").find(|input| input.attribute("semantic") == Some(semantic))
}

fn attribute(element: Node, name: &str, default: usize) -> usize {
    element.attribute(name).and_then(|text| text.trim().parse().ok()).unwrap_or(default)
}

/// Some exporters write decimal commas.
fn numbers<T: FromStr>(element: Node) -> Option<Vec<T>> {
    element.text().unwrap_or_default().replace(',', ".").split_whitespace().map(|word| word.parse().ok()).collect()
}

fn target<'a>(instance: Node<'a, '_>) -> &'a str {
    instance.attribute("url").unwrap_or_default().trim_start_matches('#')
}

/// None for an element of any other kind.
fn transform(element: Node) -> Option<Mat4> {
    Some(match (element.tag_name().name(), &numbers::<f32>(element)?[..]) {
        ("matrix", rows) if rows.len() == 16 => Mat4::from_cols_slice(rows).transpose(),
        ("translate", &[x, y, z]) => Mat4::from_translation(Vec3 { x, y, z }),
        ("scale", &[x, y, z]) => Mat4::from_scale(Vec3 { x, y, z }),
        ("rotate", &[x, y, z, degrees]) => {
            Mat4::from_axis_angle(Vec3 { x, y, z }.try_normalize()?, degrees.to_radians())
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(primitive: &str, indices: &str) -> Result<Vec<[i8; 2]>, String> {
        let text = format!(
            r##"<COLLADA><geometry id="square"><mesh>
            <source id="p"><float_array>0 0 0 1,0 0 0 1 1 0 0 1 0</float_array><accessor stride="3"/></source>
            <vertices><input semantic="POSITION" source="#p"/></vertices>
            <{primitive}><input semantic="NORMAL" offset="0"/><input semantic="VERTEX" offset="1"/>
            <vcount>4</vcount><p>{indices}</p></{primitive}></mesh></geometry></COLLADA>"##
        );
        Ok(corners(text.as_bytes())?.into_iter().map(|corner| [corner.x as i8, corner.y as i8]).collect())
    }

    #[test]
    fn every_kind_of_face_becomes_triangles_that_face_the_same_way() {
        let fan = Ok(vec![[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]]);
        assert_eq!(square("triangles", "9 0 9 1 9 2 9 0 9 2 9 3"), fan);
        for primitive in ["polylist", "polygons", "trifans"] {
            assert_eq!(square(primitive, "9 0 9 1 9 2 9 3"), fan);
        }
        assert_eq!(square("tristrips", "9 0 9 1 9 3 9 2"), Ok(vec![[0, 0], [1, 0], [0, 1], [0, 1], [1, 0], [1, 1]]));
        for indices in ["9 0 9 1 9 2 9 4", "9 0 9 1 9 2"] {
            assert_eq!(square("polylist", indices), Err("the indices of `square` do not fit its arrays".to_owned()));
        }
    }
}
