//! Triangle meshes.

use glam::{Vec2, Vec3A, Vec4};

use crate::UvMapping;

/// A triangle mesh. Front faces wind anticlockwise, and back faces are culled.
#[derive(Debug)]
pub struct Mesh {
    pub(crate) vertices: Vec<Vec3A>,
    pub(crate) faces: Vec<Face>,
    /// One for each face, if the mesh has texture coordinates.
    pub(crate) uv_mappings: Vec<UvMapping>,
    pub(crate) half_size: Vec3A,
}

#[derive(Debug)]
pub(crate) struct Face {
    pub(crate) normal: Vec3A,
    pub(crate) corners: [u32; 3],
    /// Of its plane from the origin, along the normal.
    pub(crate) distance: f32,
}

impl Mesh {
    /// `texcoords` has three entries for each face, or is empty.
    pub fn new(vertices: Vec<Vec3A>, faces: &[[u32; 3]], texcoords: &[[Vec2; 3]]) -> Self {
        let positions = |corners: &[u32; 3]| corners.map(|corner| vertices[corner as usize]);
        let face = |corners: &[u32; 3]| {
            let [first, second, third] = positions(corners);
            let normal = (second - first).cross(third - first).normalize_or_zero();
            Face { normal, corners: *corners, distance: normal.dot(first) }
        };
        Self {
            uv_mappings: faces.iter().zip(texcoords).map(|(face, uvs)| uv_mapping(positions(face), uvs)).collect(),
            faces: faces.iter().map(face).collect(),
            half_size: vertices.iter().fold(Vec3A::ZERO, |farthest, vertex| farthest.max(vertex.abs())),
            vertices,
        }
    }

    /// A grid of heights from 0 to 1, in rows along x, on a slab. `size` is as MJCF has it.
    pub fn height_field(heights: &[f32], columns: usize, [half_x, half_y, top, base]: [f32; 4]) -> Self {
        let rows = heights.len() / columns;
        let along = |index: usize, count: usize| 2.0 * index as f32 / (count - 1).max(1) as f32 - 1.0;
        let vertex = |(index, height): (usize, &f32)| {
            Vec3A::new(half_x * along(index % columns, columns), half_y * along(index / columns, rows), top * height)
        };
        let mut vertices: Vec<Vec3A> = heights.iter().enumerate().map(vertex).collect();
        let (at, mut faces) = (|row: usize, column: usize| (row * columns + column) as u32, Vec::new());
        let mut add_quad = |[a, b, c, d]: [u32; 4]| faces.extend([[a, b, c], [a, c, d]]);
        for (row, column) in (1..rows).flat_map(|row| (1..columns).map(move |column| (row, column))) {
            add_quad([at(row - 1, column - 1), at(row - 1, column), at(row, column), at(row, column - 1)]);
        }

        let rim: Vec<u32> = ((0..columns).map(|column| at(0, column)))
            .chain((0..rows).map(|row| at(row, columns - 1)))
            .chain((0..columns).rev().map(|column| at(rows - 1, column)))
            .chain((0..rows).rev().map(|row| at(row, 0)))
            .collect();
        let first_below = vertices.len() as u32;
        for &above in &rim {
            vertices.push(vertices[above as usize].with_z(-base));
        }
        for (below, above) in (first_below..).zip(rim.windows(2)) {
            add_quad([below, below + 1, above[1], above[0]]);
        }
        add_quad([0, 2 * columns + rows, columns + rows, columns].map(|corner| first_below + corner as u32));
        Self::new(vertices, &faces, &[])
    }

    /// The number of faces.
    pub fn triangles(&self) -> usize {
        self.faces.len()
    }
}

/// The planar mapping that takes each corner to its texture coordinates.
fn uv_mapping([origin, second, third]: [Vec3A; 3], uvs: &[Vec2; 3]) -> UvMapping {
    let (along, other) = (second - origin, third - origin);
    let normal = along.cross(other);
    let [to_second, to_third] = [other.cross(normal), normal.cross(along)].map(|dual| dual / normal.length_squared());
    UvMapping::Planar([0, 1].map(|axis| -> Vec4 {
        let [start, at_second, at_third] = uvs.map(|uv| uv[axis]);
        let slope = to_second * (at_second - start) + to_third * (at_third - start);
        slope.extend(start - slope.dot(origin))
    }))
}
