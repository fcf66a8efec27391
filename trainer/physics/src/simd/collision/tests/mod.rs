//! Contacts and rays against MuJoCo's, on seeded random scenes.

mod harness;

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

use glam::{DQuat, DVec3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use self::harness::{Found, Scene, compile, detect, detect_with, expected, orientation, point, rays};
use super::Collision;
use crate::{Model, Mujoco, Physics};

const SOLIDS: [&str; 4] = [
    r#"type="sphere" size="0.06""#,
    r#"type="capsule" size="0.04 0.1""#,
    r#"type="cylinder" size="0.07 0.05""#,
    r#"type="box" size="0.09 0.06 0.04""#,
];
const MARGINS: [&str; 2] = ["", r#"margin="0.004" gap="0.002""#];

fn scenes(model: &Model, count: usize, mut arrange: impl FnMut(&mut Scene, &mut Pcg64)) -> Vec<Scene> {
    let mut rng = Pcg64::seed_from_u64(1);
    let scene = |_| {
        let mut scene = Scene::random(model, &mut rng);
        arrange(&mut scene, &mut rng);
        scene
    };
    (0..count).map(scene).collect()
}

/// Lying on one of its sides, facing any way, and tilted by up to a degree.
fn resting(rng: &mut Pcg64) -> DQuat {
    let side =
        DQuat::from_axis_angle(DVec3::AXES[rng.random_range(0..3)], FRAC_PI_2 * f64::from(rng.random_range(0..4)));
    DQuat::from_scaled_axis(point(rng, [0.012; 3])) * DQuat::from_rotation_z(rng.random_range(-PI..PI)) * side
}

/// The greatest difference between two lists of contacts, in any order: in metres, with directions on an arm of 0.1 m.
fn difference(found: &[Found], expected: &[Found]) -> f64 {
    let between = |found: &Found, expected: &Found| {
        if (found.geoms, &found.group) != (expected.geoms, &expected.group) {
            return f64::INFINITY;
        }
        let vectors = [
            found.position - expected.position,
            (found.normal - expected.normal) * 0.1,
            (found.tangent - expected.tangent) * 0.1,
        ];
        let numbers = [found.distance - expected.distance, (found.friction - expected.friction) * 0.1];
        vectors.map(DVec3::length).into_iter().chain(numbers.map(f64::abs)).sum()
    };
    let farthest = |from: &[Found], to: &[Found]| {
        let nearest = |one| to.iter().map(|other| between(one, other)).fold(f64::INFINITY, f64::min);
        from.iter().map(nearest).fold(0.0, f64::max)
    };
    if found.len() == expected.len() { farthest(found, expected).max(farthest(expected, found)) } else { f64::INFINITY }
}

/// Of the scenes with contacts, half must agree within `median` and 99% within `p99`.
#[track_caller]
fn assert_agree(name: &str, model: &Arc<Model>, scenes: &[Scene], bounds: [f64; 2]) {
    assert_lists_agree(name, [detect(model, scenes), expected(model, scenes)], bounds);
}

/// For pairs that go to MuJoCo's convex collider. Where faces or edges are parallel, rounding decides which of their
/// points it gives, so only each scene's greatest depth is compared.
#[track_caller]
fn assert_depths_agree(name: &str, model: &Arc<Model>, scenes: &[Scene], bounds: [f64; 2]) {
    let deepest = |contacts: Vec<Found>| {
        let (position, normal, tangent) = Default::default();
        let deepest = contacts.into_iter().min_by(|a, b| a.distance.total_cmp(&b.distance));
        Vec::from_iter(deepest.map(|found| Found { position, normal, tangent, ..found }))
    };
    let lists = [detect(model, scenes), expected(model, scenes)].map(|all| all.into_iter().map(deepest).collect());
    assert_lists_agree(name, lists, bounds);
}

#[track_caller]
fn assert_lists_agree(name: &str, [found, expected]: [Vec<Vec<Found>>; 2], [median, p99]: [f64; 2]) {
    let touching = found.iter().zip(&expected).filter(|(found, expected)| found.len() + expected.len() > 0);
    let mut errors: Vec<_> = touching.map(|(found, expected)| (difference(found, expected), found, expected)).collect();
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert!(errors.len() > found.len() / 8, "{name}: only {} scenes have contacts", errors.len());
    let quantile = |percent: usize| &errors[(errors.len() - 1) * percent / 100];
    println!(
        "{name}: {} scenes, median {:.1e}, p90 {:.1e}, p99 {:.1e}, max {:.1e}",
        errors.len(),
        quantile(50).0,
        quantile(90).0,
        quantile(99).0,
        quantile(100).0
    );
    assert!(quantile(50).0 <= median && quantile(99).0 <= p99, "{name}: {:#?}", quantile(99));
}

const EXACT: [f64; 2] = [2e-7, 5e-6];
/// Where MuJoCo's own contacts come from GJK and EPA, which stop at a tolerance.
const ITERATIVE: [f64; 2] = [1e-6, 1e-3];

#[test]
fn solids_on_a_plane_have_mujocos_contacts() {
    for (solid, margin) in SOLIDS.iter().flat_map(|solid| MARGINS.map(|margin| (solid, margin))) {
        for slope in ["0 0 1", "0.3 -0.6 1"] {
            let model = compile(&format!(
                r#"<worldbody><geom type="plane" size="0 0 1" pos="0 0 0.02" zaxis="{slope}" {margin}/>
                <body><freejoint/><geom {solid} {margin}/></body></worldbody>"#
            ));
            let scenes = scenes(&model, 512, |scene, rng| {
                let orientation = if rng.random() { resting(rng) } else { orientation(rng) };
                scene.place(&model, 0, point(rng, [0.05, 0.05, 0.06]) + DVec3::Z * 0.08, orientation);
            });
            assert_agree(&format!("{solid} {margin} {slope}"), &model, &scenes, EXACT);
        }
    }
}

#[test]
fn every_pair_of_solids_has_mujocos_contacts_far_from_the_origin() {
    for (first, second) in SOLIDS.iter().flat_map(|first| SOLIDS.map(|second| (first, second))) {
        for margin in MARGINS {
            let body = |solid| format!(r#"<body><freejoint/><geom {solid} {margin} pos="0.01 0 -0.02"/></body>"#);
            let model = compile(&format!("<worldbody>{}{}</worldbody>", body(*first), body(second)));
            let scenes = scenes(&model, 1024, |scene, rng| {
                let (centre, turn) = (point(rng, [100.0; 3]), if rng.random() { resting } else { orientation });
                (0..2).for_each(|joint| scene.place(&model, joint, centre + point(rng, [0.09; 3]), turn(rng)));
            });
            let name = format!("{first} {second} {margin}");
            if name.contains("cylinder") && !name.contains("sphere") {
                assert_depths_agree(&name, &model, &scenes, ITERATIVE);
            } else {
                assert_agree(&name, &model, &scenes, EXACT);
            }
        }
    }
}

/// Random poses never line up, but a model's first pose and a planar robot do.
#[test]
fn aligned_solids_have_mujocos_contacts() {
    let [sphere, capsule, cylinder, cuboid] = SOLIDS;
    let (plane, along_x) = (r#"type="plane" size="0 0 1""#, DQuat::from_rotation_y(FRAC_PI_2));
    let lying = &format!(r#"{capsule} zaxis="1 0 0""#)[..];
    for (fixed, free, position, orientation, count) in [
        (plane, cylinder, [0.0, 0.0, 0.049], DQuat::IDENTITY, 3),
        (plane, cuboid, [0.0, 0.0, 0.039], DQuat::IDENTITY, 4),
        (cuboid, cuboid, [0.0, 0.0, 0.079], DQuat::IDENTITY, 4),
        (cuboid, cuboid, [0.03, 0.0, 0.079], DQuat::IDENTITY, 4),
        (cuboid, cuboid, [0.0, 0.0, 0.079], DQuat::from_rotation_z(FRAC_PI_2), 4),
        (cuboid, cuboid, [0.0, 0.0, 0.079], DQuat::from_rotation_z(0.3), 8),
        (cuboid, lying, [0.05, 0.01, 0.079], DQuat::IDENTITY, 2),
        (cuboid, capsule, [0.11, 0.0, 0.06], DQuat::from_rotation_y(-1.0), 1),
        (cuboid, sphere, [0.0; 3], DQuat::IDENTITY, 1),
        (sphere, sphere, [0.0; 3], DQuat::IDENTITY, 1),
        (capsule, capsule, [0.07, 0.0, 0.05], DQuat::IDENTITY, 2),
        (capsule, capsule, [0.01, 0.0, 0.05], along_x * DQuat::from_rotation_y(0.3), 1),
    ] {
        let model = compile(&format!("<worldbody><geom {fixed}/><body><freejoint/><geom {free}/></body></worldbody>"));
        let scenes = scenes(&model, 16, |scene, _| {
            scene.params.geom_scale.fill(1.0);
            scene.place(&model, 0, position.into(), orientation);
        });
        let name = format!("{fixed} {free} {position:?} {orientation}");
        assert_agree(&name, &model, &scenes, [1e-6; 2]);
        assert_eq!(detect(&model, &scenes)[0].len(), count, "{name}");
    }
}

fn terrain(solid: &str, margin: &str, pose: &str) -> Arc<Model> {
    compile(&format!(
        r#"<asset><hfield name="other" nrow="2" ncol="3" size="1 1 1 1"/>
          <hfield name="ground" nrow="41" ncol="61" size="2.5 2 0.04 0.2"/></asset>
        <worldbody><geom type="hfield" hfield="ground" {pose}/><body><freejoint/><geom {solid} {margin}/></body></worldbody>"#
    ))
}

/// Anywhere over the field or just beyond its edge, from clear of it to sunk past the centre.
fn over_terrain(model: &Model) -> Vec<Scene> {
    let [w, x, y, z] = model.geom_quat()[0];
    scenes(model, 512, |scene, rng| {
        let over = DQuat::from_xyzw(x, y, z, w) * (point(rng, [2.6, 2.1, 0.06]) + DVec3::Z * 0.08);
        scene.place(model, 0, over + DVec3::from(model.geom_pos()[0]), orientation(rng));
    })
}

#[test]
fn solids_on_a_height_field_have_mujocos_contacts() {
    for (solid, margin) in SOLIDS.iter().flat_map(|solid| MARGINS.map(|margin| (solid, margin))) {
        for pose in ["", r#"pos="0.3 0.1 -0.2" euler="10 5 30""#] {
            let model = terrain(solid, margin, pose);
            let (name, scenes) = (format!("{solid} {margin} {pose}"), over_terrain(&model));
            if name.contains("box") && margin.is_empty() {
                // Here MuJoCo's own depth can jump by millimetres when the box's pose is only rounded to `f32`.
                assert_depths_agree(&name, &model, &scenes, [ITERATIVE[0], 0.03]);
            } else if name.contains("cylinder") || name.contains("box") {
                assert_depths_agree(&name, &model, &scenes, ITERATIVE);
            } else {
                assert_agree(&name, &model, &scenes, ITERATIVE);
            }
        }
    }
}

#[test]
fn a_height_field_gives_a_pair_no_more_contacts_than_mujoco_does() {
    let model = terrain(r#"size="2""#, "", "");
    let scenes = scenes(&model, 16, |scene, rng| {
        let height = 2.0 * scene.params.geom_scale[1] - 0.1;
        scene.place(&model, 0, point(rng, [1.0, 1.0, 0.0]) + DVec3::Z * height, DQuat::IDENTITY);
    });
    assert!(detect(&model, &scenes).iter().all(|contacts| contacts.len() == super::convex::MAX_CONTACTS));
    assert_agree("a large sphere", &model, &scenes, [5e-6; 2]);
}

/// Every filter and every rule for mixing, among bodies that keep running into each other and into obstacles.
fn heap(flags: &str) -> (Arc<Model>, Vec<Scene>) {
    let model = compile(&format!(
        r#"<option><flag {flags}/></option><default><geom size="0.07 0.05 0.04"/></default>
        <worldbody>
          <geom name="floor" type="plane" solmix="3" solref="0.01 0.8" margin="0.002"/>
          <geom type="box" pos="0.1 0 0" condim="4" friction="1 0.02 0.003"/>
          <geom type="box" pos="-0.1 0 0" condim="4" friction="1 0.02 0.003"/>
          <geom type="ellipsoid" contype="0" conaffinity="0"/>
          <body name="root"><freejoint/>
            <geom name="ball" solimp="0.5 0.8 0.01 0.4 3" gap="0.01"/><geom type="capsule" pos="0.05 0 0" solmix="0"/>
            <body name="welded" pos="0 0.05 0"><geom type="box" priority="1" condim="1" solref="0.03 1.1"/>
              <body name="child" pos="0 0 0.05"><joint/><geom type="capsule" euler="30 0 0" solref="-900 -30"/>
                <body name="grandchild" pos="0.04 0.03 0"><joint/><geom solmix="0" condim="6"/></body>
          </body></body></body>
          <body name="loose"><freejoint/>
            <geom name="brick" type="box" margin="0.003"/><geom pos="0 0 0.06" contype="2" conaffinity="0"/>
            <geom name="ghost" type="capsule" pos="0.06 0 0" contype="0" conaffinity="0"/>
          </body>
          <body name="obstacle"><geom type="capsule" conaffinity="3" priority="-1"/><geom type="box" pos="0 0.1 0"/></body>
        </worldbody>
        <contact><exclude body1="loose" body2="child"/>
          <pair geom1="brick" geom2="ball" condim="6" friction="0.3 0.3 0.01 0.002 0.002" solref="0.05 1" margin="0.01"/>
          <pair geom1="ghost" geom2="floor" gap="0.01"/></contact>"#
    ));
    let scenes = scenes(&model, 256, |scene, rng| {
        let single = |value: f64| f64::from(value as f32);
        let qpos = scene.state.qpos_qvel_mut(&model).0;
        qpos.fill_with(|| rng.random_range(-0.15..0.15_f32).into());
        scene.params.geom_pos[1] = point(rng, [0.2; 3]).to_array().map(single);
        scene.params.body_pos[6] = point(rng, [0.2; 3]).to_array().map(single);
        scene.params.body_quat[6] = orientation(rng).to_array();
    });
    (model, scenes)
}

#[test]
fn pairs_are_filtered_and_their_parameters_mixed_as_in_mujoco() {
    for flags in ["", r#"filterparent="disable""#] {
        let (model, scenes) = heap(flags);
        assert_agree(flags, &model, &scenes, [1e-6, 2e-5]);
    }
    for flags in [r#"contact="disable""#, r#"constraint="disable""#] {
        let (model, scenes) = heap(flags);
        assert!(detect(&model, &scenes).iter().all(Vec::is_empty));
    }
}

#[test]
fn a_lane_has_the_same_contacts_in_the_same_order_alone_as_among_others() {
    let on_terrain =
        SOLIDS.map(|solid| terrain(solid, MARGINS[1], "")).map(|model| (model.clone(), over_terrain(&model)));
    for (model, scenes) in on_terrain.into_iter().chain([heap("")]) {
        let alone = detect_with(pulp::Scalar::new(), &model, &scenes);
        assert!(alone.iter().any(|contacts| contacts.len() > 4) && detect(&model, &scenes) == alone);
    }
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let mesh = r#"<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>"#;
    let pair = |attributes: &str| format!(r#"<contact><pair geom1="a" geom2="b" {attributes}/></contact>"#);
    for (geom, rest, feature) in [
        (r#"type="ellipsoid""#, String::new(), Some("an ellipsoid geom that collides")),
        (r#"type="mesh" mesh="m""#, mesh.into(), Some("a mesh geom that collides")),
        (r#"type="mesh" mesh="m" contype="0" conaffinity="0""#, mesh.into(), None),
        (r#"type="mesh" mesh="m" contype="0" conaffinity="0""#, pair("") + mesh, Some("a mesh geom that collides")),
        (r#"adhesion="1""#, String::new(), Some("contact adhesion")),
        (r#"surfacevel="1 0 0 0 0 0""#, String::new(), Some("a geom with a surface velocity")),
        ("", pair(r#"adhesion="1""#), Some("contact adhesion")),
        ("", pair(r#"friction="1 0.5 0 0 0""#), Some("a contact pair with anisotropic friction")),
        ("", pair(r#"solreffriction="0.1 1""#), Some("a contact pair with solreffriction")),
    ] {
        let model = compile(&format!(
            r#"{rest}<worldbody><geom name="a" type="plane" size="0 0 1"/>
            <body><freejoint/><geom name="b" size="1 1 1" {geom}/></body></worldbody>"#
        ));
        let refusal = Collision::new(pulp::Scalar::new(), &model).err();
        assert_eq!(refusal.as_ref().map(|refusal| &refusal.0[..]), feature, "{geom} {rest}");
    }
}

#[test]
fn rays_meet_each_kind_of_geom_where_mujocos_do() {
    let others = [
        r#"type="ellipsoid" size="0.1 0.05 0.07""#,
        r#"type="plane" size="0.1 0 1""#,
        r#"type="hfield" hfield="ground""#,
    ];
    for geom in SOLIDS.into_iter().chain(others) {
        for pose in ["", r#"euler="0 90 10""#, r#"euler="20 -35 50" pos="0.01 0.02 0.03""#, r#"euler="160 10 0""#] {
            let model = compile(&format!(
                r#"<asset><hfield name="ground" nrow="5" ncol="7" size="0.1 0.08 0.06 0.03"/></asset>
                <worldbody><geom {geom} {pose}/><geom size="0.03" pos="0.05 0 0" contype="0" conaffinity="0"/>
                <body><geom size="1"/></body></worldbody>"#
            ));
            let (mut origins, mut mujoco) = (Vec::new(), Mujoco::new(&model));
            let scenes = scenes(&model, 512, |_, rng| {
                origins.push((point(rng, [0.12; 3]) + DVec3::Z * 0.05).as_vec3().as_dvec3());
            });
            let (found, mut hits) = (rays(&model, &scenes, &origins), 0);
            for ((scene, origin), found) in scenes.iter().zip(origins).zip(found) {
                scene.load_into(&mut mujoco);
                let (found, expected) = (f64::from(found), mujoco.ray_down(origin.into()));
                assert!(
                    found == expected || (found - expected).abs() < 1e-5,
                    "{geom} {pose} {origin}: {found}, not {expected}"
                );
                hits += usize::from(expected.is_finite());
            }
            assert!(hits > 10, "{geom} {pose}");
        }
    }
}
