//! The images. A texel holds the weights of the two added colours, and then a grain about one half.

use std::f32::consts::TAU;

use glam::{Vec2, Vec3A};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use super::SIDE;
use super::noise::fractal;

/// A kind of surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureFamily {
    /// Planks with rings and streaks.
    Wood,
    /// Clouds and veins.
    Marble,
    /// Woven stripes and plaid.
    Cloth,
    /// Tiles or bricks, with grout.
    Tiles,
    /// Overlapping shapes of every size: the dead-leaves model, which has the statistics of photographs.
    Print,
}

impl TextureFamily {
    /// Every one.
    pub const ALL: [Self; 5] = [Self::Wood, Self::Marble, Self::Cloth, Self::Tiles, Self::Print];

    pub(super) fn generate(self, seed: u64) -> Vec<Vec3A> {
        [wood, marble, cloth, tiles, print][self as usize](&mut Pcg32::seed_from_u64(seed))
    }
}

fn image(texel: impl Fn(usize, usize, usize) -> Vec3A) -> Vec<Vec3A> {
    (0..SIDE * SIDE).map(|index| texel(index, index % SIDE, index / SIDE)).collect()
}

fn weights(rng: &mut Pcg32) -> Vec3A {
    let (share, split) = (rng.random::<f32>().sqrt(), rng.random::<f32>());
    let split = (3.0 * split - 1.0).clamp(0.0, 1.0);
    Vec3A::new(share * split, share * (1.0 - split), rng.random())
}

fn wood(rng: &mut Pcg32) -> Vec<Vec3A> {
    let (planks, rings) = (1 << rng.random_range(0..4), rng.random_range(4..24) as f32);
    let (bends, streaks) = (fractal([1, 4], 3, 0.5, rng), fractal([2, 32], 3, 0.7, rng));
    let (shades, warp) = (Vec::from_iter((0..planks).map(|_| weights(rng))), rng.random_range(0.3..2.5));
    image(|index, _, row| {
        let shade = shades[row * planks / SIDE];
        let ring = (rings * row as f32 / SIDE as f32 + warp * bends[index] + shade.z).rem_euclid(1.0);
        let grain = if planks > 1 && row % (SIDE / planks) == 0 { 0.0 } else { 0.5 + 0.4 * streaks[index] };
        Vec3A::new(0.7 * ring * ring, 0.3 * shade.y, grain)
    })
}

fn marble(rng: &mut Pcg32) -> Vec<Vec3A> {
    let (cells, roughness) = (rng.random_range(2..6), rng.random_range(0.45..0.9));
    let [bends, clouds, grain] = [cells, cells, 16].map(|cells| fractal([cells; 2], 5, roughness, rng));
    let (veins, thinness) = (rng.random_range(0..4) as f32, rng.random_range(1..12));
    image(|index, column, _| {
        let vein = (1.0 - (TAU * veins * column as f32 / SIDE as f32 + 3.0 * bends[index]).sin().abs()).powi(thinness);
        Vec3A::new(vein, (1.0 - vein) * (0.3 + clouds[index]).clamp(0.0, 1.0), 0.5 + 0.4 * grain[index])
    })
}

fn cloth(rng: &mut Pcg32) -> Vec<Vec3A> {
    let (period, is_plaid) = (8 << rng.random_range(0..4), rng.random_bool(0.6));
    let mut threads = Vec::new();
    while threads.len() < period {
        let colour = if rng.random() { Vec3A::ZERO } else { weights(rng) };
        threads.resize(threads.len() + rng.random_range(1..=period / 2), colour);
    }
    let (folds, fibres) = (fractal([3, 2], 3, 0.5, rng), fractal([SIDE; 2], 1, 0.0, rng));
    image(|index, column, row| {
        let woven = threads[column % period].lerp(threads[row % period], if is_plaid { 0.5 } else { 0.0 });
        woven.with_z(0.5 + 0.3 * folds[index] + 0.2 * fibres[index])
    })
}

fn tiles(rng: &mut Pcg32) -> Vec<Vec3A> {
    let (height, is_brick, is_chequered) = (8 << rng.random_range(0..3), rng.random_bool(0.4), rng.random_bool(0.3));
    let (width, grout, spread) = (height << u8::from(is_brick), rng.random_range(0..3), rng.random::<f32>());
    let (shades, stains) = (Vec::from_iter((0..256).map(|_| weights(rng))), fractal([8; 2], 4, 0.7, rng));
    image(|index, column, row| {
        let column = (column + if is_brick { row / height * height } else { 0 }) % SIDE;
        let (across, down) = (column / width, row / height);
        let shade = shades[down * 16 + across];
        let second = if is_chequered { ((across + down) % 2) as f32 } else { spread * shade.y };
        let grain = 0.5 + 0.25 * stains[index] + 0.5 * spread * (shade.z - 0.5);
        let is_grout = column % width < grout || row % height < grout;
        if is_grout { Vec3A::new(1.0, 0.0, 0.3) } else { Vec3A::new(0.0, second, grain) }
    })
}

fn print(rng: &mut Pcg32) -> Vec<Vec3A> {
    let (smallest, squareness) = (rng.random_range(1.5..5.0_f32), rng.random::<f32>());
    let [bends, shading] = [8, 4].map(|cells| fractal([cells; 2], 4, 0.6, rng));
    let (mut texels, raggedness) = (vec![Vec3A::new(0.0, 0.0, 0.5); SIDE * SIDE], rng.random::<f32>().powi(2));
    for _ in 0..(rng.random_range(300.0..4000.0) / (smallest * smallest)) as usize + 20 {
        let radius = (smallest / rng.random::<f32>().powf(0.7)).min(SIDE as f32 / 3.0);
        let (half_size, turn) = (radius * Vec2::new(1.0, rng.random_range(0.15..1.0)), rng.random_range(0.0..TAU));
        let (is_square, turn, colour) = (rng.random::<f32>() < squareness, Vec2::from_angle(turn), weights(rng));
        let (reach, [left, top]) = (half_size.length() as usize + 1, [(); 2].map(|()| rng.random_range(0..SIDE)));
        for (x, y) in (0..=2 * reach).flat_map(|y| (0..=2 * reach).map(move |x| (x, y))) {
            let index = (top + y) % SIDE * SIDE + (left + x) % SIDE;
            let place = turn.rotate(Vec2::new(x as f32, y as f32) - reach as f32) / half_size;
            let distance = if is_square { place.abs().max_element() } else { place.length() };
            if distance < 1.0 - raggedness * bends[index].abs() {
                texels[index] = colour.with_z(colour.z + 0.15 * place.x);
            }
        }
    }
    image(|index, _, _| texels[index] + Vec3A::Z * 0.25 * shading[index])
}
