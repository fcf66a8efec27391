use std::ops::Range;
use std::sync::Arc;

use glam::{Affine3A, Quat, Vec3, Vec3A, Vec4};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use super::*;
use crate::{
    Backdrop, Geom, Lamp, Light, Material, Mesh, Pattern, ProceduralTexture, Shape, Texture, TextureFamily, UvMapping,
    Webcam,
};

const CAMERA: Camera = Camera { pose: Affine3A::IDENTITY, focal_length: 40.0, principal_point: Vec2::ZERO };

const NEUTRAL: Webcam = Webcam {
    motion: Vec2::ZERO,
    brightness: 0.5,
    auto_exposure: 0.0,
    auto_white_balance: 0.0,
    gamma: 1.0,
    saturation: 1.0,
    quantisation: 0.0,
};

fn procedural(family: TextureFamily) -> ProceduralTexture {
    ProceduralTexture::new(family, 1, [Vec4::X, Vec4::Y], [Vec3::X, Vec3::Z], 0.3)
}

type MakeShape = fn(Vec3A) -> Shape;

const SHAPES: [(&str, MakeShape); 7] = [
    ("planes", |size| Shape::Plane { half_size: size.truncate() }),
    ("boxes", |half_size| Shape::Box { half_size }),
    ("spheres", |size| Shape::Ellipsoid { half_size: Vec3A::splat(size.x) }),
    ("ellipsoids", |half_size| Shape::Ellipsoid { half_size }),
    ("capsules", |size| Shape::Capsule { radius: size.x, half_length: size.y }),
    ("cylinders", |size| Shape::Cylinder { radius: size.x, half_length: size.y }),
    ("meshes", |size| {
        Shape::Mesh(Mesh::height_field(&[0.5, 1.0, 0.3, 0.6], 2, [size.x, size.y, size.z, size.z]).into())
    }),
];

fn scene_of(geoms: Vec<Geom>) -> Scene {
    let light = Light { ambient: 1.0, lamps: [Lamp::OFF; 2], headlight: 0.0 };
    Scene { geoms, light, exposure: Vec3::ONE, ..Scene::default() }
}

fn image(mut framebuffer: Framebuffer, scene: &Scene) -> Vec<u8> {
    let mut rgb = vec![0; framebuffer.width * framebuffer.height * 3];
    framebuffer.render(scene, &CAMERA, &mut rgb);
    rgb
}

fn grey(shape: Shape, pose: Affine3A) -> Geom {
    Geom::new(shape, pose, Vec3::splat(0.6))
}

/// Shapes of any colour and attitude, about a tilted floor that is a metre away.
fn heap(shape: MakeShape, count: usize, sizes: Range<f32>, rng: &mut Pcg32) -> Scene {
    let mut vector = |range: Range<f32>| Vec3::from([(); 3].map(|()| rng.random_range(range.clone())));
    let floor = Affine3A::from_rotation_translation(Quat::from_rotation_x(2.4), Vec3::Z);
    let mut geoms = vec![grey(Shape::Plane { half_size: Vec2::splat(0.7) }, floor)];
    for _ in 0..count {
        let pose =
            Affine3A::from_rotation_translation(Quat::from_scaled_axis(vector(-3.0..3.0)), vector(-0.3..0.3) + Vec3::Z);
        let half_size = vector(sizes.start.ln()..sizes.end.ln()).exp();
        geoms.push(Geom { colour: vector(0.0..1.0), ..grey(shape(half_size.into()), pose) });
    }
    let lamp = Lamp { towards: Vec3A::new(0.0, -0.8, -0.6), diffuse: 0.5, penumbra: None };
    Scene { light: Light { lamps: [lamp, Lamp::OFF], ..Light::default() }, ..scene_of(geoms) }
}

/// The root mean square errors in levels of `Antialiased` and `Supersampled`, against 64 samples to a pixel.
fn errors(scenes: impl Iterator<Item = Scene>) -> [f32; 2] {
    const SIDE: usize = 32;
    let (mut sums, mut count) = ([0.0; 2], 0);
    for scene in scenes {
        let (mut large, mut means) = (vec![0; 16 * SIDE * SIDE * 3], vec![0.0; SIDE * SIDE * 3]);
        let zoomed = Camera { focal_length: 4.0 * CAMERA.focal_length, ..CAMERA };
        Framebuffer::new(4 * SIDE, 4 * SIDE, Sampling::Supersampled).render(&scene, &zoomed, &mut large);
        for (index, &value) in large.iter().enumerate() {
            let (row, column) = (index / 3 / (4 * SIDE), index / 3 % (4 * SIDE));
            means[(row / 4 * SIDE + column / 4) * 3 + index % 3] += f32::from(value) / 16.0;
        }
        for (sum, sampling) in sums.iter_mut().zip([Sampling::Antialiased, Sampling::Supersampled]) {
            let rgb = image(Framebuffer::new(SIDE, SIDE, sampling), &scene);
            *sum += rgb.iter().zip(&means).map(|(&value, mean)| (f32::from(value) - mean).powi(2)).sum::<f32>();
        }
        count += means.len();
    }
    sums.map(|sum| (sum / count as f32).sqrt())
}

#[test]
fn every_instruction_set_draws_the_same_bytes() {
    let shapes = [
        Shape::Plane { half_size: Vec2::INFINITY },
        Shape::Box { half_size: Vec3A::new(0.1, 0.2, 0.05) },
        Shape::Ellipsoid { half_size: Vec3A::new(0.1, 0.2, 0.05) },
        Shape::Cylinder { radius: 0.08, half_length: 0.1 },
        Shape::Capsule { radius: 0.05, half_length: 0.15 },
        Shape::Mesh(Arc::new(Mesh::height_field(&[0.0, 1.0, 0.3, 0.6, 0.2, 0.9], 3, [0.1, 0.2, 0.1, 0.05]))),
    ];
    let waves = [[3.0, 1.0, 0.2], [-1.0, 4.0, 0.7]];
    let pattern = Pattern { waves, warp: 0.3, crossing: 0.5, sharpness: 2.0, contrast: [0.3; 3] };
    let texture = Arc::new(Texture::new(2, vec![[255, 0, 0], [0, 255, 0], [0, 0, 255], [255; 3]]));
    let material = Material { texture, uv_mapping: UvMapping::Cube(Vec3A::ONE) };
    let geoms = (0_u8..).zip(shapes).map(|(index, shape)| {
        let position = Vec3::new(0.2 * f32::from(index) - 0.5, 0.0, if index == 0 { 2.0 } else { 1.0 });
        let pose = Affine3A::from_rotation_translation(Quat::from_rotation_x(2.2), position);
        let (pattern, material) = ((index < 2).then_some(pattern), (index == 2).then(|| material.clone()));
        Geom { pattern, material, ..Geom::new(shape, pose, Vec3::new(0.9, 0.5, 0.2)) }
    });
    let scene = Scene { light: Light::default(), noise: 0.02, ..scene_of(geoms.collect()) };
    let mut narrower = vec![Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    narrower.extend(pulp::x86::V3::try_new().map(Arch::V3));
    let mut rng = Pcg32::seed_from_u64(0);
    let heaps = SHAPES.map(|(_, shape)| heap(shape, 8, 0.02..0.3, &mut rng));
    let mut desk = heaps[1].clone();
    (desk.geoms[0].procedural, desk.light.lamps[0].penumbra) = (Some(procedural(TextureFamily::Print)), Some(0.01));
    desk.backdrop = Some(Backdrop::Procedural(procedural(TextureFamily::Tiles)));
    desk.webcam = Some(Webcam { motion: Vec2::new(3.0, -7.0), auto_exposure: 0.5, gamma: 0.8, ..NEUTRAL });
    for scene in heaps.iter().chain([&scene, &desk]) {
        for sampling in [Sampling::Single, Sampling::Supersampled, Sampling::Antialiased] {
            let widest = image(Framebuffer::new(45, 30, sampling), scene);
            assert!(widest.iter().filter(|&&value| value > 50).count() > 500, "the image is nearly empty");
            for &arch in &narrower {
                assert_eq!(widest, image(Framebuffer { arch, ..Framebuffer::new(45, 30, sampling) }, scene));
            }
        }
    }
}

#[test]
fn an_antialiased_pixel_shows_how_much_of_it_is_covered() {
    // The box's near face ends half-way across the pixel right of the image's centre.
    let pose = Affine3A::from_translation(Vec3::new(0.5 / 40.0 - 1.0, 0.0, 2.0));
    let shape = Shape::Box { half_size: Vec3A::ONE };
    let wall = Geom::new(shape, pose, Vec3::splat(0.8));
    for sampling in [Sampling::Supersampled, Sampling::Antialiased] {
        let rgb = image(Framebuffer::new(4, 1, sampling), &scene_of(vec![wall.clone()]));
        assert_eq!([rgb[0], rgb[3], rgb[6], rgb[9]], [204, 204, 102, 0]);
    }
}

#[test]
fn antialiasing_is_closer_to_the_mean_over_each_pixel_than_supersampling_is() {
    let mut worse = Vec::new();
    for (name, shape) in SHAPES {
        // Specks, most of them under a pixel, which may be a little worse; shapes that cross each other; and shapes that
        // reach behind the camera.
        for (count, sizes, allowed) in [(30, 0.002..0.04, 1.2), (6, 0.02..0.3, 1.0), (2, 0.1..1.5, 1.0)] {
            let mut rng = Pcg32::seed_from_u64(0);
            let [analytic, supersampled] = errors((0..20).map(|_| heap(shape, count, sizes.clone(), &mut rng)));
            println!("{name} of {sizes:?}: {analytic:.2} against {supersampled:.2}");
            worse.extend((analytic > allowed * supersampled).then_some((name, sizes)));
        }
    }
    assert!(worse.is_empty(), "{worse:?}");
}

#[test]
fn a_filtered_pattern_is_closer_to_the_mean_over_each_pixel_than_a_supersampled_one() {
    let mut rng = Pcg32::seed_from_u64(0);
    for frequency in [1.0, 3.0, 10.0, 30.0] {
        let [analytic, supersampled] = errors((0..20).map(|_| {
            let waves = [(); 2].map(|()| (Vec2::from_angle(rng.random_range(0.0..7.0)) * frequency).extend(0.3).into());
            let (warp, crossing, sharpness) = (rng.random(), rng.random(), rng.random_range(1.0..9.0));
            let pattern = Some(Pattern { waves, warp, crossing, sharpness, contrast: [0.5; 3] });
            let pose = Affine3A::from_rotation_translation(Quat::from_rotation_x(rng.random_range(1.7..3.1)), Vec3::Z);
            scene_of(vec![Geom { pattern, ..grey(Shape::Plane { half_size: Vec2::INFINITY }, pose) }])
        }));
        println!("{frequency} cycles a metre: {analytic:.2} against {supersampled:.2}");
        assert!(analytic < supersampled);
    }
}

#[test]
fn the_order_of_geoms_makes_no_difference_beyond_rounding() {
    let mut scene = heap(SHAPES[1].1, 12, 0.02..0.3, &mut Pcg32::seed_from_u64(0));
    let forwards = image(Framebuffer::new(32, 32, Sampling::Antialiased), &scene);
    scene.geoms.reverse();
    let backwards = image(Framebuffer::new(32, 32, Sampling::Antialiased), &scene);
    assert!(forwards.iter().zip(backwards).all(|(first, second)| first.abs_diff(second) <= 1));
}

#[test]
fn a_shape_around_the_camera_hides_nothing() {
    for (name, shape) in SHAPES {
        let around = grey(shape(Vec3A::new(0.3, 0.4, 0.5)), Affine3A::from_translation(Vec3::new(0.01, 0.0, 0.1)));
        let rgb = image(Framebuffer::new(32, 32, Sampling::Antialiased), &scene_of(vec![around]));
        assert!(rgb.iter().all(|&value| value == 0), "{name}");
    }
}

#[test]
fn depth_is_that_of_the_nearest_sample_even_where_colour_is_analytic() {
    let scene = heap(SHAPES[4].1, 6, 0.02..0.3, &mut Pcg32::seed_from_u64(0));
    let [analytic, supersampled] = [Sampling::Antialiased, Sampling::Supersampled]
        .map(|sampling| Framebuffer::new(30, 30, sampling).depths(&scene, &CAMERA).collect::<Vec<_>>());
    assert_eq!((analytic.len(), &analytic), (900, &supersampled));
    assert!(Framebuffer::new(3, 3, Sampling::Single).depths(&scene_of(vec![]), &CAMERA).eq([f32::INFINITY; 9]));
}

#[test]
fn sensor_noise_has_the_deviation_asked_for() {
    let scene = Scene { background: Vec3::splat(128.0 / 255.0), noise: 0.02, noise_seed: 7, ..scene_of(vec![]) };
    let rgb = image(Framebuffer::new(64, 64, Sampling::Single), &scene);
    let errors = || rgb.iter().map(|&value| f64::from(value) - 128.0);
    let mean = errors().sum::<f64>() / rgb.len() as f64;
    let deviation = (errors().map(|error| error * error).sum::<f64>() / rgb.len() as f64).sqrt();
    assert!(mean.abs() < 0.2 && (deviation - 0.02 * 255.0).abs() < 0.2, "{mean} {deviation}");
}

/// A white floor two metres ahead, so that a pixel is 5 cm of it.
fn floor() -> Geom {
    let pose = Affine3A::from_rotation_translation(Quat::from_rotation_x(std::f32::consts::PI), 2.0 * Vec3::Z);
    Geom::new(Shape::Plane { half_size: Vec2::INFINITY }, pose, Vec3::ONE)
}

#[test]
fn a_shadow_falls_where_the_lamp_puts_it_and_dims_what_lies_in_it() {
    let cube = |half: f32, x: f32, z: f32| {
        Geom::new(
            Shape::Box { half_size: Vec3A::splat(half) },
            Affine3A::from_translation(Vec3::new(x, 0.0, z)),
            Vec3::ONE,
        )
    };
    // The caster is out of sight. Its shadow is 0.4 m wide, and reaches from x = −0.25 to 0.65 at this slant.
    let geoms = vec![floor(), cube(0.2, 1.45, 1.0), cube(0.06, 0.2, 1.94), cube(0.06, -0.6, 1.94)];
    let lamp = Lamp {
        towards: Vec3A::new(1.25, 0.0, -1.0).normalize(),
        diffuse: 0.4 * 1.25_f32.hypot(1.0),
        penumbra: Some(0.0),
    };
    for lamps in [[lamp, Lamp::OFF], [Lamp::OFF, lamp]] {
        let scene = Scene { light: Light { lamps, ambient: 0.2, headlight: 0.0 }, ..scene_of(geoms.clone()) };
        for sampling in [Sampling::Single, Sampling::Supersampled, Sampling::Antialiased] {
            let rgb = image(Framebuffer::new(40, 40, sampling), &scene);
            let at = |column: usize, row: usize| rgb[3 * (row * 40 + column)];
            assert_eq!([at(13, 22), at(16, 22), at(31, 22), at(34, 22), at(24, 25)], [153, 51, 51, 153, 153]);
            assert_eq!([at(24, 20), at(7, 20)], [51, 153]);
        }
    }
}

#[test]
fn every_family_of_textures_has_detail_that_a_distant_view_averages() {
    for family in TextureFamily::ALL {
        let deviation = |repeats: f32| {
            let mut texture = procedural(family);
            texture.mapping = texture.mapping.map(|axis| axis * repeats);
            let scene = scene_of(vec![Geom { procedural: Some(texture), ..floor() }]);
            let rgb = image(Framebuffer::new(128, 128, Sampling::Antialiased), &scene);
            let green = || rgb.iter().skip(1).step_by(3).map(|&level| f32::from(level) / 128.0);
            (green().map(|level| level * level).sum::<f32>() - (green().sum::<f32>() / 128.0).powi(2)).sqrt()
        };
        assert!(deviation(0.16) > 8.0 && deviation(3.3) < deviation(0.16), "{family:?}");
    }
}

#[test]
fn a_webcam_meters_balances_bends_and_quantises_as_it_is_told() {
    let shown = |background: [f32; 3], webcam: Webcam| {
        let scene = Scene { background: Vec3::from(background) / 255.0, webcam: Some(webcam), ..scene_of(vec![]) };
        let rgb = image(Framebuffer::new(7, 5, Sampling::Antialiased), &scene);
        assert!(rgb.chunks(3).all(|pixel| pixel == &rgb[..3]));
        [rgb[0], rgb[1], rgb[2]]
    };
    assert_eq!(shown([200.0, 100.0, 30.0], NEUTRAL), [200, 100, 30]);
    assert_eq!(shown([51.0; 3], Webcam { brightness: 0.4, auto_exposure: 1.0, ..NEUTRAL }), [102; 3]);
    assert_eq!(shown([120.0, 100.0, 80.0], Webcam { auto_white_balance: 1.0, ..NEUTRAL }), [104; 3]);
    assert_eq!(shown([128.0; 3], Webcam { gamma: 2.0, ..NEUTRAL }), [64; 3]);
    assert_eq!(shown([120.0, 100.0, 80.0], Webcam { saturation: 0.0, ..NEUTRAL }), [104; 3]);
    assert_eq!(shown([105.0, 100.0, 95.0], Webcam { quantisation: 30.0, ..NEUTRAL }), [100; 3]);
}

#[test]
fn motion_blurs_an_edge_that_lies_across_it_and_leaves_it_in_place() {
    let wall = grey(Shape::Box { half_size: Vec3A::ONE }, Affine3A::from_translation(Vec3::new(-1.0, 0.0, 2.0)));
    let row = |motion: Vec2| {
        let scene = Scene { webcam: Some(Webcam { motion, ..NEUTRAL }), ..scene_of(vec![wall.clone()]) };
        Vec::from_iter(image(Framebuffer::new(4, 1, Sampling::Antialiased), &scene).into_iter().step_by(3))
    };
    assert_eq!([row(2.0 * Vec2::X), row(99.0 * Vec2::Y)], [[153, 115, 38, 0], [153, 153, 0, 0]]);
}
