use crate::Model;
use crate::simd::new;

#[test]
fn a_model_with_any_other_feature_is_refused_by_name() {
    let mjcf = |joint: &str, rest: &str| {
        format!(
            r#"<mujoco><worldbody><site name="world"/>
            <body name="arm" pos="0 0 1"><joint name="hinge" {joint}/><geom size="0.1"/><site name="tip" pos="0.2 0 0"/></body>
            </worldbody>{rest}</mujoco>"#
        )
    };
    let actuator = |element: &str| mjcf("", &format!("<actuator><{element}/></actuator>"));
    let cases = [
        ("integrator", mjcf("", r#"<option integrator="implicit"/>"#)),
        ("fluid", mjcf("", r#"<option viscosity="0.1"/>"#)),
        ("fluid", mjcf("", r#"<option density="1"/>"#)),
        ("noslip", mjcf("", r#"<option noslip_iterations="2"/>"#)),
        ("override", mjcf("", r#"<option><flag override="enable"/></option>"#)),
        ("sleeping", mjcf("", r#"<option><flag sleep="enable"/></option>"#)),
        ("diagexact", mjcf("", r#"<option><flag diagexact="enable"/></option>"#)),
        (
            "flex",
            mjcf(
                "",
                r#"<worldbody><flexcomp name="rope" dim="1" count="2 1 1"><edge equality="true"/></flexcomp></worldbody>"#,
            ),
        ),
        ("spatial tendon", mjcf("", r#"<tendon><spatial><site site="world"/><site site="tip"/></spatial></tendon>"#)),
        (
            "actuatorfrcrange",
            mjcf(
                "",
                r#"<tendon><fixed actuatorfrclimited="true" actuatorfrcrange="-1 1"><joint joint="hinge" coef="1"/></fixed></tendon>"#,
            ),
        ),
        ("equality between bodies", mjcf("", r#"<equality><weld body1="arm"/></equality>"#)),
        ("polynomial", mjcf(r#"stiffness="1 1""#, "")),
        ("polynomial", mjcf(r#"damping="1 0 1""#, "")),
        ("actuatorgravcomp", mjcf(r#"actuatorgravcomp="true""#, "")),
        ("delay", actuator(r#"motor joint="hinge" delay="0.01" nsample="5""#)),
        ("neither a joint nor a tendon", actuator(r#"motor site="tip""#)),
        ("not affine", actuator(r#"muscle joint="hinge" lengthrange="-1 1""#)),
        ("not a filter", actuator(r#"general joint="hinge" dyntype="muscle""#)),
        ("own damping", actuator(r#"motor joint="hinge" damping="1""#)),
        ("armature", actuator(r#"motor joint="hinge" armature="1""#)),
    ];
    let refusal = |mjcf: &str| new(&Model::compile(mjcf, []).unwrap()).err().map(|feature| feature.to_string());
    assert_eq!(
        refusal(&mjcf("", r#"<option><flag energy="enable"/></option><sensor><jointpos joint="hinge"/></sensor>"#)),
        None
    );
    for (phrase, mjcf) in cases {
        assert!(refusal(&mjcf).is_some_and(|feature| feature.contains(phrase)), "{phrase}: {:?}", refusal(&mjcf));
    }
}
