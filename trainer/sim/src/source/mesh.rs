//! Reads STL, OBJ and COLLADA files, and simplifies them for small images.

use std::collections::HashMap;
use std::fmt::Write;
use std::io::Cursor;
use std::path::Path;

use glam::{DVec3, Vec3};
use meshopt::{SimplifyOptions, VertexDataAdapter};
use saccade_support::InputError;
use saccade_support::files::{self, decode_text};

use super::collada;

pub(super) const EXTENSIONS: [&str; 3] = ["stl", "obj", "dae"];
pub(super) const MAX_FILE_BYTES: u64 = 256 << 20;
/// A mesh of no more triangles than this is cheap enough as it is.
const SIMPLIFY_ABOVE: usize = 200;
/// MuJoCo needs a volume.
const MIN_TRIANGLES: usize = 12;
const STL_HEADER: usize = 80;

/// A position, and then its texture coordinates.
type Corner = [f32; 5];

/// The mesh as OBJ text, with no surface moved by much more than `tolerance` of the mesh's size.
pub(super) fn simplified(bytes: Vec<u8>, extension: &str, tolerance: f32) -> Result<Vec<u8>, String> {
    read(bytes, extension, tolerance).map(|(vertices, indices)| write_obj(&vertices, &indices).into_bytes())
}

/// A file's vertices and faces, simplified likewise.
pub(crate) fn read_triangles(path: &Path, tolerance: f32) -> Result<(Vec<DVec3>, Vec<[u32; 3]>), InputError> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (vertices, indices) = read(files::read_bytes(path, MAX_FILE_BYTES)?, &extension, tolerance)
        .map_err(|cause| InputError::new(path.display(), cause, "export it again, as STL or OBJ"))?;
    Ok((vertices.iter().map(|corner| Vec3::from_slice(corner).as_dvec3()).collect(), indices.as_chunks().0.to_vec()))
}

fn read(bytes: Vec<u8>, extension: &str, tolerance: f32) -> Result<(Vec<Corner>, Vec<u32>), String> {
    let corners = match extension {
        "stl" => read_stl(bytes).map_err(|error| format!("is cut off, or is not an STL file: {error}"))?,
        "obj" => read_obj(&bytes).map_err(|error| format!("is not an OBJ file: {error}"))?,
        "dae" => {
            let corners = collada::corners(&bytes).map_err(|error| format!("is not a COLLADA file: {error}"))?;
            corners.into_iter().map(|Vec3 { x, y, z }| [x, y, z, 0.0, 0.0]).collect()
        }
        _ => return Err("is not an STL, OBJ or DAE mesh".to_owned()),
    };
    if corners.is_empty() || !corners.as_flattened().iter().all(|number| number.is_finite()) {
        return Err("has no triangles, or has a corner that is not a finite number".to_owned());
    }
    let (mut vertices, mut indices) = welded(&corners);
    if tolerance > 0.0 && indices.len() > 3 * SIMPLIFY_ABOVE {
        let positions = VertexDataAdapter::new(bytemuck::cast_slice(&vertices), size_of::<Corner>(), 0);
        let positions = positions.map_err(|error| error.to_string())?;
        let fewer = meshopt::simplify(&indices, &positions, 3 * MIN_TRIANGLES, tolerance, SimplifyOptions::Prune, None);
        // Pruning can leave nothing of a mesh of small disconnected parts.
        if fewer.len() >= 3 * MIN_TRIANGLES / 2 {
            indices = fewer;
        }
        vertices = meshopt::optimize_vertex_fetch(&mut indices, &vertices);
    }
    Ok((vertices, indices))
}

fn read_stl(mut bytes: Vec<u8>) -> std::io::Result<Vec<Corner>> {
    // Some CAD programs begin a binary file with "solid", as if it were text. Its length gives it away.
    let count = bytes.get(STL_HEADER..).and_then(|rest| rest.first_chunk()).map(|&count| u32::from_le_bytes(count));
    if count.is_some_and(|count| bytes.len() == STL_HEADER + 4 + 50 * count as usize) {
        bytes[..STL_HEADER].fill(0);
    } else if let Some(rest) = decode_text(&bytes).unwrap_or_default().trim_start().strip_prefix("solid") {
        // The reader knows text by this space, which a solid with no name may lack.
        bytes = format!("solid {rest}").into_bytes();
    }
    let mut corners = Vec::new();
    for triangle in stl_io::create_stl_reader(&mut Cursor::new(bytes))? {
        corners.extend(triangle?.vertices.map(|stl_io::Vector([x, y, z])| [x, y, z, 0.0, 0.0]));
    }
    Ok(corners)
}

fn read_obj(bytes: &[u8]) -> Result<Vec<Corner>, tobj::LoadError> {
    let options = tobj::LoadOptions { triangulate: true, ignore_points: true, ignore_lines: true, single_index: true };
    let no_materials = |_: &std::path::Path| Ok(Default::default());
    let text = decode_text(bytes).ok_or(tobj::LoadError::ReadError)?;
    let (models, _) = tobj::load_obj_buf(&mut text.as_bytes(), &options, no_materials)?;
    let corners = models.iter().flat_map(|tobj::Model { mesh, .. }| {
        mesh.indices.iter().map(|&index| {
            let [x, y, z] = mesh.positions.as_chunks().0[index as usize];
            let [u, v] = mesh.texcoords.as_chunks().0.get(index as usize).copied().unwrap_or_default();
            [x, y, z, u, v]
        })
    });
    Ok(corners.collect())
}

/// Makes one vertex of equal corners, so that the simplifier sees a surface.
fn welded(corners: &[Corner]) -> (Vec<Corner>, Vec<u32>) {
    let (mut vertices, mut known) = (Vec::new(), HashMap::new());
    let mut index_of = |corner: &Corner| {
        // Adding zero turns −0 into 0.
        *known.entry(corner.map(|number| (number + 0.0).to_bits())).or_insert_with(|| {
            vertices.push(*corner);
            vertices.len() as u32 - 1
        })
    };
    let indices = corners.iter().map(&mut index_of).collect();
    (vertices, indices)
}

fn write_obj(vertices: &[Corner], indices: &[u32]) -> String {
    let is_textured = vertices.iter().any(|vertex| vertex[3..] != [0.0; 2]);
    let mut text = String::new();
    for [x, y, z, u, v] in vertices {
        let _ = if is_textured { writeln!(text, "v {x} {y} {z}\nvt {u} {v}") } else { writeln!(text, "v {x} {y} {z}") };
    }
    for [a, b, c] in indices.as_chunks::<3>().0.iter().map(|face| face.map(|index| index + 1)) {
        let _ = if is_textured { writeln!(text, "f {a}/{a} {b}/{b} {c}/{c}") } else { writeln!(text, "f {a} {b} {c}") };
    }
    text
}
