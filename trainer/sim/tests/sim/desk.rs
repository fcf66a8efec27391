//! The SO-101's desk: its clutter, the cube's mass, and the gripper's shape.

use std::sync::Arc;

use glam::{DVec2, DVec3};
use saccade_contract::{Geometry, MakerModel, Pose, Shape};
use saccade_sim::{Batch, Task};

use crate::{Folder, cases, public_data};

/// The cube, and the clutter that is there.
fn things(batch: &Batch, env: usize) -> (Shape, Vec<Shape>) {
    let plain = Batch::new(Arc::new(Task::load("so101-lift-plain").unwrap()), 1, 0);
    let mut shapes = batch.shapes(&batch.scene_state(env), Some(batch.visual_seed(env)));
    let clutter = shapes.split_off(plain.shapes(&plain.scene_state(0), None).len());
    (shapes.pop().unwrap(), clutter)
}

#[test]
fn clutter_lies_on_the_table_apart_from_the_cube_and_comes_close_to_its_colour_without_having_it() {
    let batch = Batch::new(Arc::new(Task::load("so101-lift").unwrap()), 60, 0);
    let (mut counts, mut distances, mut tints) = (Vec::new(), Vec::new(), Vec::new());
    for (cube, clutter) in (0..batch.len()).map(|env| things(&batch, env)) {
        counts.push(clutter.len());
        for Shape { pose, colour: [red, green, blue], .. } in clutter {
            assert!((0.0..0.05).contains(&pose.position[2]) && DVec2::from_slice(&pose.position).length() > 0.09);
            distances.push(DVec2::from_slice(&pose.position).distance(DVec2::from_slice(&cube.pose.position)));
            tints.extend((red > 120).then(|| f64::from(green.max(blue)) / f64::from(red)));
        }
    }
    let least = |values: &[f64]| values.iter().copied().fold(f64::MAX, f64::min);
    assert!(counts.contains(&1) && counts.iter().any(|&count| count > 8), "{counts:?}");
    assert!((0.04..0.06).contains(&least(&distances)), "{}", least(&distances));
    assert!((0.4..0.55).contains(&least(&tints)), "{}", least(&tints));
}

#[test]
fn the_wrist_camera_is_never_blinded_by_its_own_mount() {
    let batch = Batch::new(Arc::new(Task::load("so101-lift").unwrap()), 200, 0);
    let depths = crate::images(&batch).depth.unwrap().remove(0);
    assert!(depths.iter().all(|&metres| metres > 0.015));
}

#[test]
fn loose_clutter_stops_a_sliding_cube() {
    let task = "extends = 'so101-lift'
        place.cube = { x = [0.4, 0.4], velocity = [[1, 1], [0, 0], [0, 0]] }
        dynamics.clutter.gap = [0.005, 0.005]
        stages = [{ name = 'hit', when = [{ term = 'touching', geom = 'cube', by = ['clutter'] }] }]";
    for (_, backend) in cases([""]) {
        let mut batch = Batch::with_backend(Folder::new().task(task).unwrap().into(), 64, 0, backend);
        let hits = batch.step(&[0.0; 64 * 6]).iter().filter(|step| step.stages == 1).count();
        assert!((2..32).contains(&hits), "{hits}");
    }
}

#[test]
fn the_table_bears_the_mass_that_each_episode_has() {
    let task = "extends = 'so101-lift'\nobservation.estimate = [{ term = 'force', geom = 'cube' }]";
    for (_, backend) in cases([""]) {
        let mut batch = Batch::with_backend(Folder::new().task(task).unwrap().into(), 32, 0, backend);
        (0..8).for_each(|_| assert!(batch.step(&[0.0; 32 * 6])[0].reward.is_finite()));
        let grams = || (0..32).map(|env| batch.estimate(env)[0] / 9.81e-3);
        let [least, most] = [grams().fold(f32::MAX, f32::min), grams().fold(0.0, f32::max)];
        assert!((9.9..12.0).contains(&least) && (34.0..40.1).contains(&most), "{least} {most}");
    }
}

#[test]
fn the_palm_the_wrist_and_the_camera_mount_collide() {
    // Each lies lowest in one of these poses, with the table raised to it.
    for (part, wrist_flex, roll) in [("saccade_bracket_wrist", 0.0, 1.57), ("palm", -0.8, 0.0)] {
        let touches = |roll: f64| {
            let task = format!(
                "extends = 'so101-lift-plain'
                robot = {{ start_spread = 0, start_pose = {{ default = 0, shoulder_lift = 0.6, elbow_flex = 0.2, wrist_flex = {wrist_flex}, wrist_roll = {roll} }} }}
                scene_edits = [{{ tag = 'geom', with.name = 'table', set.pos = '0 0 0.09' }}]
                stages = [{{ name = 'hit', when = [{{ term = 'touching', geom = 'table', by = ['{part}'] }}] }}]"
            );
            let mut batch = Batch::new(Folder::new().task(&task).unwrap().into(), 1, 0);
            (0..20).any(|_| batch.step(&[0.0, 1.0, 0.0, -1.0, 0.0, 0.0])[0].stages == 1)
        };
        assert!(touches(roll) || touches(-roll), "{part}");
    }
}

/// The greatest `x · sign` at which these edges cross a plane.
fn extreme(edges: &[[DVec3; 2]], axis: usize, at: f64, sign: f64) -> f64 {
    let crossing = edges.iter().filter(|[from, to]| (from[axis] - at) * (to[axis] - at) < 0.0);
    crossing
        .map(|[from, to]| from.lerp(*to, (at - from[axis]) / (to[axis] - from[axis])).x * sign)
        .fold(f64::MIN, f64::max)
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn the_gripping_faces_are_within_a_millimetre_and_a_half_of_the_makers() {
    let (robot, maker) = (Task::load("so101-lift").unwrap().describe_robot(""), MakerModel::of("so101").unwrap());
    for (file, axis, sign, span) in
        [("wrist_roll_follower_so101_v1.stl", 2, 1.0, -103..-46), ("moving_jaw_so101_v1.stl", 1, -1.0, -81..-24)]
    {
        let part = maker.parts.iter().find(|part| part.file == file).unwrap();
        let mut stl = std::fs::File::open(MakerModel::find(&public_data("so101"), file).unwrap()).unwrap();
        let pose = Pose::IDENTITY.then(&Pose { position: part.pos, orientation: part.quat });
        let triangles = stl_io::create_stl_reader(&mut stl).unwrap().map(|triangle| triangle.unwrap().vertices);
        let triangles = triangles.map(|corners| corners.map(|corner| DVec3::from(pose.apply(corner.0.map(f64::from)))));
        let theirs = Vec::from_iter(triangles.flat_map(|[a, b, c]| [[a, b], [b, c], [c, a]]));

        let mut ours = Vec::new();
        for shape in &robot.bodies.iter().find(|body| body.name == part.body).unwrap().shapes {
            let is_camera_mount = shape.pose.position[1] > 0.025;
            let (Geometry::Box { half_size }, false) = (&shape.geometry, is_camera_mount) else { continue };
            let corner = |bits: usize| {
                DVec3::from(shape.pose.apply([0, 1, 2].map(|at| half_size[at] * [-1.0, 1.0][bits >> at & 1])))
            };
            ours.extend((0..8).flat_map(|bits| [1, 2, 4].map(|bit| [corner(bits), corner(bits ^ bit)])));
        }
        for at in span.map(|millimetres| f64::from(millimetres) / 1e3 + 1e-5) {
            // Near a step, the nearest point of our face is to one side.
            let error =
                |aside: f64| (extreme(&theirs, axis, at, sign) - extreme(&ours, axis, at + aside, sign)).hypot(aside);
            let least = [0.0, -0.001, 0.001].map(error).into_iter().fold(f64::MAX, f64::min);
            assert!(least < 0.0015, "{file} at {at}: {least}");
        }
    }
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn the_makers_collision_shapes_take_the_place_of_the_boxes_and_keep_their_names() {
    let task = "extends = 'so101-lift-plain'\nstages = [{ name = 'hit', when = [{ term = 'touching', geom = 'table', by = ['fixed_pad'] }] }]";
    let task = Folder::new().task(task).unwrap().with_maker_collisions(&public_data("so101")).unwrap();
    assert_eq!(task.needs_mujoco().as_deref(), Some("a mesh geom that collides"));
    let mut batch = Batch::new(task.into(), 1, 0);
    assert!((0..40).any(|_| batch.step(&[0.0, 1.0, 0.0, -0.5, 0.0, 0.0])[0].stages == 1));
}
