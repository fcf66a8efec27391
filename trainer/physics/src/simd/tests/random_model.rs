//! Seeded random kinematic trees, which between them use every part that the back end simulates.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

const FLAGS: [&str; 12] = [
    "equality",
    "frictionloss",
    "limit",
    "contact",
    "spring",
    "damper",
    "gravity",
    "clampctrl",
    "actuation",
    "refsafe",
    "eulerdamp",
    "constraint",
];

struct Writer {
    rng: Pcg64Mcg,
    bodies: usize,
    /// Each joint's type. Its name is its index.
    joints: Vec<&'static str>,
}

/// Six consecutive seeds have each integrator with each cone, and every third one disables a flag.
pub(super) fn mjcf(seed: usize) -> String {
    let mut writer = Writer { rng: Pcg64Mcg::seed_from_u64(seed as u64), bodies: 0, joints: Vec::new() };
    let (integrator, cone) = (["Euler", "implicitfast", "RK4"][seed % 3], ["pyramidal", "elliptic"][seed % 2]);
    let flag = if seed % 3 == seed / 3 % 3 {
        format!(r#"{}="disable""#, FLAGS[seed / 3 % FLAGS.len()])
    } else {
        String::new()
    };
    let (impratio, floor) = (writer.pick(&["1", "3"]), writer.contact_attributes());
    let trees = [writer.body(3, "0 0 0.3", &["free"]), writer.body(0, "0.1 0.3 0.15", &["free"])].concat();
    let arm = writer.body(2, "0 0.1 0.15", &["hinge", "hinge"]);
    let (tendons, equalities, actuators) = (writer.tendons(), writer.equalities(), writer.actuators());
    format!(
        r#"<mujoco><compiler angle="radian"/>
        <option timestep="0.004" integrator="{integrator}" cone="{cone}" impratio="{impratio}" gravity="0.5 0 -9">
          <flag {flag}/></option>
        <worldbody><geom type="plane" size="0 0 1" {floor}/>
          <camera mode="targetbody" target="1" pos="1 1 1"/><camera mode="targetbodycom" target="0" pos="-1 0 1"/>
          <body pos="-0.3 0 0" euler="0 0 0.4"><geom type="box" size="0.1 0.2 0.03"/>{arm}</body>{trees}</worldbody>
        <tendon>{tendons}</tendon><equality>{equalities}</equality><actuator>{actuators}</actuator></mujoco>"#
    )
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    /// One number from each range.
    fn numbers(&mut self, ranges: &[(f64, f64)]) -> String {
        ranges.iter().map(|&(low, high)| format!("{:.4} ", self.rng.random_range(low..=high))).collect()
    }

    fn attribute(&mut self, name: &str, ranges: &[(f64, f64)]) -> String {
        format!(r#"{name}="{}" "#, self.numbers(ranges))
    }

    /// Each of the attributes, or not.
    fn some(&mut self, attributes: &[(&str, &[(f64, f64)])]) -> String {
        let mut text = String::new();
        for (name, ranges) in attributes {
            if self.rng.random_bool(0.4) {
                text += &self.attribute(name, ranges);
            }
        }
        text
    }

    fn pose(&mut self, reach: f64) -> String {
        self.attribute("pos", &[(-reach, reach); 3]) + &self.attribute("euler", &[(-2.0, 2.0); 3])
    }

    /// A contact's `solref` must mix with any other, so only the rest may have the direct form.
    fn softness(&mut self, suffix: &str, may_be_direct: bool) -> String {
        let is_direct = may_be_direct && self.rng.random_bool(0.3);
        let solref = if is_direct { [(-3000.0, -500.0), (-100.0, -30.0)] } else { [(0.006, 0.04), (0.8, 1.3)] };
        let power = self.pick(&[1.0, 2.0, 2.0, 2.5]);
        let solimp = [(0.6, 0.9), (0.9, 0.98), (0.001, 0.02), (0.2, 0.8), (power, power)];
        self.some(&[(&format!("solref{suffix}"), &solref), (&format!("solimp{suffix}"), &solimp)])
    }

    fn contact_attributes(&mut self) -> String {
        let friction = self.attribute("friction", &[(0.3, 1.2), (0.002, 0.02), (0.001, 0.01)]);
        let (condim, margin) = (self.pick(&[1, 1, 1, 3, 3, 4, 6]), self.some(&[("margin", &[(0.0, 0.005)])]));
        format!(r#"condim="{condim}" {friction}{margin}{}"#, self.softness("", false))
    }

    fn body(&mut self, depth: usize, pos: &str, joints: &[&'static str]) -> String {
        let mut joints = joints;
        if joints.is_empty() {
            joints = self.pick::<&[_]>(&[
                &["hinge"],
                &["hinge"],
                &["slide", "hinge"],
                &["hinge", "hinge", "slide"],
                &["ball"],
            ]);
        }
        let attributes = self.some(&[("euler", &[(-1.0, 1.0); 3]), ("gravcomp", &[(0.0, 0.8)])]);
        let mut text = format!(r#"<body name="{}" pos="{pos}" {attributes}>"#, self.bodies);
        self.bodies += 1;
        joints.iter().for_each(|kind| text += &self.joint(kind));
        let (mode, geom) = (self.pick(&["fixed", "track", "trackcom"]), self.geom());
        write!(text, r#"{geom}<site {}/><camera mode="{mode}" {}/>"#, self.pose(0.1), self.pose(0.5)).unwrap();
        if self.rng.random_bool(0.3) {
            write!(text, "<body {}>{}</body>", self.pose(0.08), self.geom()).unwrap();
        }
        for _ in 0..if depth == 0 { 0 } else { self.pick(&[1, 1, 2]) } {
            let pos = self.numbers(&[(0.12, 0.2), (-0.15, 0.15), (-0.05, 0.1)]);
            text += &self.body(depth - 1, &pos, &[]);
        }
        text + "</body>"
    }

    fn geom(&mut self) -> String {
        let (kind, size) = (self.pick(&["sphere", "capsule", "box"]), self.attribute("size", &[(0.03, 0.06); 3]));
        format!(r#"<geom type="{kind}" {size}{}{}/>"#, self.pose(0.03), self.contact_attributes())
    }

    fn joint(&mut self, kind: &'static str) -> String {
        let mut attributes = self.some(&[
            ("armature", &[(0.001, 0.02)]),
            ("damping", &[(0.01, 0.1)]),
            ("stiffness", &[(0.1, 2.0)]),
            ("frictionloss", &[(0.01, 0.1)]),
        ]) + &self.softness("friction", true);
        if kind != "free" {
            let lowest = if kind == "ball" { (0.0, 0.0) } else { (-0.3, -0.02) };
            attributes += &self.some(&[("pos", &[(-0.04, 0.04); 3]), ("margin", &[(0.0, 0.05)])]);
            attributes += &(self.attribute("range", &[lowest, (0.02, 0.4)]) + &self.softness("limit", true));
        }
        if matches!(kind, "hinge" | "slide") {
            attributes += &self.attribute("axis", &[(-1.0, 1.0); 3]);
            attributes += &self.some(&[("ref", &[(-0.02, 0.02)]), ("springref", &[(-0.2, 0.2)])]);
            attributes += &self.some(&[("actuatorfrcrange", &[(-0.8, -0.2), (0.2, 0.8)])]);
        }
        self.joints.push(kind);
        format!(r#"<joint name="{}" type="{kind}" {attributes}/>"#, self.joints.len() - 1)
    }

    /// Different hinges or slides, if there are that many.
    fn scalar_joints(&mut self, count: usize) -> Vec<usize> {
        let all =
            Vec::from_iter((0..self.joints.len()).filter(|&joint| matches!(self.joints[joint], "hinge" | "slide")));
        all.sample(&mut self.rng, count).copied().collect()
    }

    fn tendons(&mut self) -> String {
        let tendon = |name| {
            let attributes = self.some(&[
                ("range", &[(-0.1, -0.02), (0.02, 0.1)]),
                ("margin", &[(0.0, 0.01)]),
                ("stiffness", &[(0.5, 3.0)]),
                ("springlength", &[(-0.05, 0.0), (0.0, 0.05)]),
                ("damping", &[(0.01, 0.1)]),
                ("frictionloss", &[(0.01, 0.1)]),
            ]) + &self.softness("limit", true);
            let joints = self.scalar_joints(3);
            let term = |joint| format!(r#"<joint joint="{joint}" {}/>"#, self.attribute("coef", &[(-1.5, 1.5)]));
            let terms = String::from_iter(joints.into_iter().map(term));
            format!(r#"<fixed name="{name}" {attributes}>{terms}</fixed>"#)
        };
        ["a", "b"].map(tendon).concat()
    }

    fn equalities(&mut self) -> String {
        let joints = self.scalar_joints(2);
        let second = if self.rng.random_bool(0.8) { format!(r#"joint2="{}""#, joints[1]) } else { String::new() };
        let targets =
            [format!(r#"joint joint1="{}" {second}"#, joints[0]), r#"tendon tendon1="a" tendon2="b""#.to_owned()];
        let equality = |target| {
            let polycoef =
                self.attribute("polycoef", &[(-0.01, 0.01), (-1.0, 1.0), (-1.0, 1.0), (-1.0, 1.0), (-1.0, 1.0)]);
            format!(r#"<{target} active="{}" {polycoef}{}/>"#, self.rng.random_bool(0.6), self.softness("", true))
        };
        targets.map(equality).concat()
    }

    /// The first is a position actuator.
    fn actuators(&mut self) -> String {
        let kinds = [
            r#"position kp="3" kv="0.1""#,
            r#"position kp="2" timeconst="0.02""#,
            r#"velocity kv="0.1""#,
            r#"intvelocity kp="2" actrange="-0.1 0.1""#,
            r#"general dyntype="filter" dynprm="0.03" actearly="true" gaintype="affine" gainprm="0.5 0.2 -0.02""#,
            "motor",
        ];
        let actuator = |kind| {
            let joint = format!(r#"joint="{}""#, self.scalar_joints(1)[0]);
            let target = if self.rng.random_bool(0.3) { r#"tendon="a""# } else { &joint };
            let ranges =
                self.some(&[("ctrlrange", &[(-0.8, -0.2), (0.2, 0.8)]), ("forcerange", &[(-1.0, -0.3), (0.3, 1.0)])]);
            format!("<{kind} {target} {}{ranges}/>", self.attribute("gear", &[(0.5, 1.5)]))
        };
        let text = kinds.map(actuator).concat();
        let any_joint = self.rng.random_range(0..self.joints.len());
        format!(r#"{text}<motor joint="{any_joint}" {}/>"#, self.attribute("gear", &[(-0.3, 0.3); 6]))
    }
}
