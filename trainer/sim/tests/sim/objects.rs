//! A user's own object and container in the SO-101's tasks.

use std::f64::consts::TAU;
use std::fmt::Write;
use std::sync::Arc;

use glam::{DMat3, DVec3};
use saccade_sim::{Batch, ObjectOptions, ObjectShape, PhysicsBackend, Task};

use crate::{Folder, assert_mentions, cases};

/// OBJ text of the surface between rings of corners, each closed, with a fan over the first and over the last.
fn lofted(rings: &[Vec<DVec3>]) -> String {
    let (mut obj, count) = (String::new(), rings[0].len());
    rings.iter().flatten().for_each(|at| writeln!(obj, "v {} {} {}", at.x, at.y, at.z).unwrap());
    let at = |ring: usize, corner: usize| ring * count + corner % count + 1;
    for (ring, corner) in (1..rings.len()).flat_map(|ring| (0..count).map(move |corner| (ring, corner))) {
        let quad = [at(ring - 1, corner), at(ring - 1, corner + 1), at(ring, corner + 1), at(ring, corner)];
        writeln!(obj, "f {} {} {} {}", quad[0], quad[1], quad[2], quad[3]).unwrap();
    }
    for (corner, last) in (1..count - 1).map(|corner| (corner, rings.len() - 1)) {
        writeln!(obj, "f {} {} {}", at(0, 0), at(0, corner + 1), at(0, corner)).unwrap();
        writeln!(obj, "f {} {} {}", at(last, 0), at(last, corner), at(last, corner + 1)).unwrap();
    }
    obj
}

/// 60 by 40 mm, with arms 16 mm wide and 20 mm thick, turned by `axes`.
fn l_shape(axes: DMat3) -> String {
    let outline = [[0.0, 0.0], [60.0, 0.0], [60.0, 16.0], [16.0, 16.0], [16.0, 40.0], [0.0, 40.0]];
    lofted(&[0.0, 20.0].map(|z| outline.map(|[x, y]| axes * DVec3::new(x, y, z)).to_vec()))
}

/// From radii and heights, in millimetres.
fn turned(profile: &[[f64; 2]]) -> String {
    let ring = |&[radius, z]: &[f64; 2]| {
        (0..24).map(|step| DMat3::from_rotation_z(TAU * f64::from(step) / 24.0) * DVec3::new(radius, 0.0, z)).collect()
    };
    lofted(&Vec::from_iter(profile.iter().map(ring)))
}

const BOWL: [[f64; 2]; 6] = [[30.0, 0.0], [48.0, 18.0], [58.0, 45.0], [55.0, 45.0], [45.5, 19.5], [29.0, 3.0]];

/// The task's keys, for a shape or for the text of a mesh.
fn keys(folder: &Folder, like: &str, shape: &str, into: Option<&str>) -> Result<String, String> {
    let file = |name: &str, text: &str| {
        folder.write(name, text);
        (folder.0.path().join(name), name.to_owned())
    };
    let mut options = ObjectOptions::default();
    options.shape = Some(shape.parse().unwrap_or_else(|_| {
        let (path, written) = file("object.obj", shape);
        ObjectShape::Mesh(path, written)
    }));
    (options.container, options.grams) = (into.map(|text| file("bowl.obj", text)), Some(30.0));
    Task::load(like).unwrap().object_keys(&options).map_err(|error| error.to_string())
}

fn task(like: &str, shape: &str, into: Option<&str>, more: &str) -> (Arc<Task>, String) {
    let folder = Folder::new();
    let keys = keys(&folder, like, shape, into).unwrap();
    folder.write("own.toml", format!("format = 2\nextends = '{like}'\n{keys}"));
    let task = folder.task(&format!("extends = 'own.toml'\n{more}")).unwrap();
    (Task::from_json(&task.to_json(), "policy.onnx").unwrap().into(), keys)
}

#[test]
fn every_kind_of_object_rests_where_it_is_put_with_its_own_mass_on_both_physics() {
    let watched = "observation.estimate = [{ term = 'position', point = 'bottom' }, { term = 'force', geom = 'cube' }]";
    let (flat, upright) = (l_shape(DMat3::IDENTITY), l_shape(DMat3::from_rotation_y(TAU / 4.0)));
    let ball = turned(&Vec::from_iter(
        (1..12).map(|step| f64::from(step) * TAU / 24.0).map(|angle| [20.0 * angle.sin(), -20.0 * angle.cos()]),
    ));
    for (shape, symmetry, height) in [
        ("box:30x31x20", 4, 0.01),
        ("box:20x50x60", 2, 0.036),
        ("ball:40", 0, 0.02),
        ("cylinder:16x60", 2, 0.008),
        ("cylinder:40x20", 0, 0.01),
        (&flat, 2, 0.01),
        (&upright, 2, 0.01),
        (&ball, 0, 0.0193),
    ] {
        let (task, keys) = task("so101-lift-plain", shape, None, watched);
        let heading = if symmetry == 0 { "\"world\"".to_owned() } else { format!("\"cube\"\nsymmetry = {symmetry}") };
        let bottom: f64 = keys.split("to_bottom = [0, 0, ").nth(1).unwrap().split(']').next().unwrap().parse().unwrap();
        assert!(keys.contains(&heading) && (bottom + height).abs() < 1e-4, "{keys}");
        assert_eq!(keys.contains("type=\"sphere\""), shape == "ball:40" || shape == ball, "{keys}");
        for (_, backend) in cases([""]) {
            let mut batch = Batch::with_backend(task.clone(), 1, 0, backend);
            let start = batch.estimate(0).to_vec();
            (0..10).for_each(|_| assert!(batch.step(&[0.0; 6])[0].reward.is_finite()));
            let (moved, weight) =
                ((0..3).map(|axis| (batch.estimate(0)[axis] - start[axis]).abs()), batch.estimate(0)[3]);
            assert_eq!(batch.backend(), backend);
            assert!(
                moved.fold(0.0, f32::max) < 0.002 && (weight - 0.03 * 9.81).abs() < 0.03,
                "{keys}on {backend:?}, from {start:?} to {:?}",
                batch.estimate(0)
            );
        }
    }
}

#[test]
fn an_l_is_held_across_its_long_arm_however_its_file_is_turned() {
    let jaws = |shape: &str| {
        let keys = keys(&Folder::new(), "so101-lift", shape, None).unwrap();
        keys.split("jaws_open = ").nth(1).unwrap()[..4].parse::<f64>().unwrap()
    };
    assert!((0.7..0.8).contains(&jaws("box:25x25x25")) && jaws("ball:40") > 0.85);
    for angle in [0.0, 0.6, 2.0] {
        assert!((jaws(&l_shape(DMat3::from_rotation_z(angle))) - jaws("box:60x16x20")).abs() < 0.03, "{angle}");
    }
}

#[test]
fn a_bowl_has_no_lid_and_only_a_cube_inside_it_succeeds() {
    for (aside, expected) in [(0.0, true), (0.03, true), (0.08, false)] {
        let dropped = format!(
            "dynamics.clutter = false
            place = [
                {{ body = 'cube', x = [0.35, 0.35], y = [{0}, {0}], z = [0.07, 0.07] }},
                {{ body = 'tray', x = [0.35, 0.35], y = [0.2, 0.2] }},
            ]",
            0.2 + aside
        );
        let (task, _) = task("so101-place", "box:25x25x25", Some(&turned(&BOWL)), &dropped);
        for backend in [PhysicsBackend::Mujoco, PhysicsBackend::Simd] {
            let mut batch = Batch::with_backend(task.clone(), 1, 0, backend);
            let last = (0..40).map(|_| batch.step(&[0.0; 6])[0]).last().unwrap();
            assert_eq!((batch.backend(), last.success), (backend, Some(expected)), "{aside}");
        }
    }
}

#[test]
fn only_a_cube_that_rests_on_the_other_is_stacked() {
    for (aside, expected) in [(0.0, true), (0.006, true), (0.02, false)] {
        let task = format!(
            "extends = 'so101-stack'
            dynamics.clutter = false
            place = [
                {{ body = 'cube', x = [0.35, 0.35], y = [{aside}, {aside}], z = [0.042, 0.042] }},
                {{ body = 'block', x = [0.35, 0.35], y = [0, 0] }},
            ]"
        );
        let mut batch = Batch::new(Folder::new().task(&task).unwrap().into(), 1, 0);
        assert_eq!((0..20).map(|_| batch.step(&[0.0; 6])[0]).last().unwrap().success, Some(expected), "{aside}");
    }
}

#[test]
fn what_the_jaws_cannot_hold_or_a_container_take_is_refused_with_the_reason() {
    let (solid, flat) = (turned(&[[40.0, 0.0], [40.0, 30.0]]), "v 0 0 0\nv 30 0 0\nv 0 30 0\nf 1 2 3\n");
    let tower = turned(&BOWL.map(|[radius, z]| [radius, 2.0 * z]));
    for (like, shape, into, reason) in [
        ("so101-lift", "ball:80", None, "80 mm across where it is narrowest, and the jaws hold at most 60"),
        ("so101-lift", &solid, None, "mm across where it is narrowest"),
        ("so101-lift", "box:50x30x2", None, "2.0 mm thin"),
        ("so101-lift", flat, None, "0.0 mm thin"),
        ("so101-lift", "box:20x20x120", None, "120 mm tall"),
        ("so101-lift", "cylinder:10x900", None, "900 mm long"),
        ("so101-lift", "ball:30", Some(&*tower), "use --like so101-place"),
        ("so101-place", "ball:30", Some(&solid), "not hollow"),
        ("so101-place", "ball:30", Some(&tower), "90 mm tall"),
        ("so101-place", "cylinder:16x120", None, "its container has 74 mm"),
        ("hopper", "ball:30", None, "no object that can be exchanged"),
    ] {
        assert_mentions(&keys(&Folder::new(), like, shape, into).unwrap_err(), &[reason, "remedy"]);
    }
    let mut heavy = ObjectOptions::default();
    (heavy.shape, heavy.grams) = ("ball:30".parse().ok(), Some(900.0));
    assert_mentions(&Task::load("so101-lift").unwrap().object_keys(&heavy).unwrap_err().to_string(), &["900 g"]);
}

#[test]
fn shapes_and_colours_are_read_as_people_write_them() {
    for text in ["cylinder:16x60", " Cylinder: 16 X 60 mm", "cylinder:16.0×60"] {
        assert_eq!(text.parse(), Ok(ObjectShape::Cylinder([0.016, 0.06])));
    }
    for text in ["box:1x2", "ball:-3", "ball:nan", "cone:3", "mug.step", ""] {
        assert!(text.parse::<ObjectShape>().is_err(), "{text}");
    }
    assert!(["#12345", "#+12345", "blue", "#ééé"].iter().all(|text| text.parse::<saccade_sim::Colour>().is_err()));

    let mut blue = ObjectOptions::default();
    blue.colour = "2040E0".parse().ok();
    let keys = Task::load("so101-lift").unwrap().object_keys(&blue).unwrap();
    assert!(keys.contains("hue_degrees = [218, 242]") && keys.contains("0.125 0.251 0.878 1"), "{keys}");
    Folder::new().task(&format!("extends = 'so101-lift'\n{keys}")).unwrap();
}
