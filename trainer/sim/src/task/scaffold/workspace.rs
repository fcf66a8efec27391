//! Finds an arm's hand, and a patch of table over which it can move it.

use glam::{DVec2, DVec3};
use rand::SeedableRng;
use rand_pcg::Pcg32;
use saccade_physics::Object;

use super::joints::RobotJoint;
use super::kinematics::Kinematics;
use super::{Draft, ancestors, has_word, named, quoted, spaced};

const GRIPPER_WORDS: [&str; 6] = ["grip", "finger", "jaw", "claw", "knuckle", "thumb"];
/// Names of the point between the fingers, or of the tool's.
const HAND_WORDS: [&str; 7] = ["tcp", "pinch", "grasp", "fingertips", "gripperframe", "gripper_frame", "grip_site"];
/// The rest are shares of the arm's reach, in the proportions of `so101-reach`. The patch's distance from the base:
const DISTANCES: [f64; 3] = [0.5, 0.62, 0.4];
/// Its half size, outwards and sideways.
const HALF_SIZE: [f64; 2] = [0.11, 0.22];
/// The height of the goal over the table, and of the hand at the start.
pub(super) const GOAL_HEIGHT: f64 = 0.1;
const START_HEIGHT: f64 = 0.3;
/// How near the search must bring the hand.
const PRECISION: f64 = 0.015;

/// The chain of joints that carries the hand.
pub(super) struct Arm {
    /// Indices among the robot's joints, from the base outwards.
    pub(super) chain: Vec<usize>,
    body: usize,
    local: DVec3,
    /// The hand's entry in `points`.
    pub(super) point: String,
    /// The farthest that the hand gets from the first joint.
    pub(super) reach: f64,
}

/// A rectangle along the world's axes.
pub(super) struct Patch {
    pub(super) centre: DVec3,
    pub(super) half_size: DVec2,
    /// Away from the arm's base.
    pub(super) outwards: DVec3,
}

impl Patch {
    pub(super) fn corners(&self) -> [DVec3; 4] {
        [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
            .map(|signs| self.centre + (self.half_size * DVec2::from(signs)).extend(0.0))
    }
}

impl Arm {
    /// The longest chain, without its gripper's joints. The draft is given a site for the hand if it needs one.
    pub(super) fn find(draft: &mut Draft, joints: &[RobotJoint], kinematics: &mut Kinematics) -> Self {
        let model = &*draft.model.clone();
        let is_below = |body: usize, above: usize| ancestors(model, body).any(|ancestor| ancestor == above);
        let is_gripper = |joint: &RobotJoint| {
            has_word(&joint.servo.joint, &GRIPPER_WORDS) || !model.mimics_of(joint.joint).is_empty()
        };
        let has_arm = !joints.iter().all(is_gripper);
        let chain_to = |body: usize| {
            let carries = |&index: &usize| {
                is_below(body, model.jnt_bodyid(joints[index].joint)) && !(has_arm && is_gripper(&joints[index]))
            };
            let mut chain: Vec<_> = (0..joints.len()).filter(carries).collect();
            chain.sort_by_key(|&index| joints[index].joint);
            chain
        };
        let moving = (0..model.count(Object::Body)).rev().filter(|&body| body == 0 || model.body_weldid(body) > 0);
        let last = moving
            .clone()
            .max_by_key(|&body| (chain_to(body).len(), if joints.is_empty() { body } else { 0 }))
            .unwrap_or(0);
        let (chain, in_hand) = (chain_to(last), |body: usize| body == last || is_below(body, last));

        let sites = || named(model, Object::Site).filter(|&(site, _)| in_hand(model.site_bodyid(site)));
        let site =
            sites().find(|(_, name)| has_word(name, &HAND_WORDS) || *name == "gripper" || name.ends_with("/gripper"));
        let frame = named(model, Object::Body).find(|&(body, name)| in_hand(body) && has_word(name, &HAND_WORDS));
        let has_fingers =
            moving.filter(|&body| in_hand(body)).any(|body| model.body_weldid(body) != model.body_weldid(last));
        let site = site.or(sites().next_back().filter(|_| frame.is_none() && !has_fingers));
        let (place, point) = match (site, frame, model.name(Object::Body, last)) {
            (Some((site, name)), ..) => (kinematics.data.site_xpos[site].into(), format!("site = {}", quoted(name))),
            (_, Some((body, name)), _) => (kinematics.data.xpos[body].into(), format!("body = {}", quoted(name))),
            (.., Some(body)) if last > 0 => {
                let (tip, site) = (tip(kinematics, last, in_hand), draft.unused("hand"));
                let local = kinematics.data.body_pose(last).inverse().apply(tip.into());
                draft.add_to_body(body, &format!(r#"<site name="{site}" pos="{}" group="5"/>"#, spaced(local.into())));
                (tip, format!("site = {}", quoted(&site)))
            }
            _ => {
                let (body, name) = ancestors(model, last)
                    .find_map(|body| Some((body, model.name(Object::Body, body)?)))
                    .unwrap_or((0, "world"));
                (kinematics.data.xpos[body].into(), format!("body = {}", quoted(name)))
            }
        };
        let local = kinematics.data.body_pose(last).inverse().apply(place.into()).into();
        let mut arm = Self { chain, body: last, local, point, reach: model.extent().1 };
        if let Some(&first) = arm.chain.first() {
            let (mut pose, base) = (starts(joints), kinematics.anchor(joints[first].joint));
            let farthest = -kinematics.minimise(&mut pose, joints, &arm.chain, |now, _| -arm.hand(now).distance(base));
            arm.reach = farthest.max(0.05);
            kinematics.set(&starts(joints));
        }
        arm
    }

    pub(super) fn hand(&self, kinematics: &Kinematics) -> DVec3 {
        kinematics.place(self.body, self.local)
    }

    /// A patch at `height` over all of which the hand gets. Unless `keeps_start`, the joints start above it.
    pub(super) fn patch(
        &self,
        joints: &mut [RobotJoint],
        kinematics: &mut Kinematics,
        height: f64,
        keeps_start: bool,
    ) -> Option<Patch> {
        let base = kinematics.anchor(joints[*self.chain.first().filter(|_| self.chain.len() >= 3)?].joint);
        let pointing = self.hand(kinematics) - base;
        let mut directions = [DVec3::X, DVec3::Y, DVec3::NEG_Y, DVec3::NEG_X];
        if pointing.truncate().length() > 0.1 * self.reach {
            directions.sort_by(|one, other| other.dot(pointing).total_cmp(&one.dot(pointing)));
        }
        for (outwards, distance) in
            directions.into_iter().flat_map(|direction| DISTANCES.map(|distance| (direction, distance)))
        {
            let half_size =
                (outwards.truncate() * HALF_SIZE[0] + outwards.truncate().perp() * HALF_SIZE[1]).abs() * self.reach;
            let patch = Patch { centre: (base + outwards * distance * self.reach).with_z(height), half_size, outwards };
            let over = |place: DVec3, share: f64| place + DVec3::Z * share * self.reach;
            let start = if keeps_start {
                Some(starts(joints))
            } else {
                self.pose_over(over(patch.centre, START_HEIGHT), joints, kinematics)
            };
            let Some(start) = start else { continue };
            if patch
                .corners()
                .iter()
                .all(|&corner| self.gets_to(over(corner, GOAL_HEIGHT), &mut start.clone(), joints, kinematics))
            {
                joints.iter_mut().zip(&start).for_each(|(joint, &position)| joint.start = position);
                kinematics.set(&start);
                return Some(patch);
            }
        }
        kinematics.set(&starts(joints));
        None
    }

    fn gets_to(&self, target: DVec3, pose: &mut [f64], joints: &[RobotJoint], kinematics: &mut Kinematics) -> bool {
        kinematics.minimise(pose, joints, &self.chain, |now, _| self.hand(now).distance_squared(target)).sqrt()
            < PRECISION * self.reach
    }

    /// A pose with the hand at `target`, and as far as may be with the elbow up, the hand down and the joints centred.
    fn pose_over(&self, target: DVec3, joints: &[RobotJoint], kinematics: &mut Kinematics) -> Option<Vec<f64>> {
        let cost = |now: &Kinematics, pose: &[f64]| {
            let heights = self.chain.iter().map(|&index| now.anchor(joints[index].joint).z / self.reach);
            let turned = |&index: &usize| {
                let (joint, range) = (&joints[index], joints[index].servo.range);
                ((pose[index] - range.low.midpoint(range.high)) / joint.transmission()).powi(2)
            };
            self.hand(now).distance_squared(target) / self.reach.powi(2)
                + 3e-4 * self.chain.iter().map(turned).sum::<f64>()
                - 0.02 * heights.sum::<f64>()
        };
        let mut rng = Pcg32::seed_from_u64(0);
        let tries = (0..8).map(|attempt| {
            let mut pose = starts(joints);
            self.chain
                .iter()
                .filter(|_| attempt > 0)
                .for_each(|&index| pose[index] = joints[index].inside(joints[index].servo.range.sample(&mut rng)));
            (kinematics.minimise(&mut pose, joints, &self.chain, cost), pose)
        });
        let (_, mut pose) = tries.min_by(|one, other| one.0.total_cmp(&other.0))?;
        self.gets_to(target, &mut pose, joints, kinematics).then_some(pose)
    }
}

pub(super) fn starts(joints: &[RobotJoint]) -> Vec<f64> {
    joints.iter().map(|joint| joint.start).collect()
}

/// The middle of those geoms of a hand that are farthest from its origin, or else its centre of mass.
fn tip(kinematics: &Kinematics, hand: usize, in_hand: impl Fn(usize) -> bool) -> DVec3 {
    let (model, origin) = (&kinematics.model, kinematics.place(hand, DVec3::ZERO));
    let geoms = (0..model.count(Object::Geom)).filter(|&geom| in_hand(model.geom_bodyid(geom)));
    let centres: Vec<DVec3> = geoms.map(|geom| kinematics.data.geom_xpos[geom].into()).collect();
    let farthest = centres.iter().map(|centre| centre.distance(origin)).fold(0.0, f64::max);
    let outer: Vec<_> = centres.into_iter().filter(|centre| centre.distance(origin) > 0.9 * farthest).collect();
    match outer.len() {
        0 => kinematics.place(hand, model.inertial_pose(hand).position.into()),
        count => outer.into_iter().sum::<DVec3>() / count as f64,
    }
}
