//! The layout in which the viewer opens a recording.

use re_sdk::blueprint::{
    Blueprint, BlueprintPanel, ContainerLike, Grid, Horizontal, SelectionPanel, Spatial2DView, Spatial3DView, Tabs,
    TextLogView, TimePanel, TimeSeriesView, Vertical,
};
use re_sdk_types::blueprint::components::PanelState;

use crate::{Setup, entities, legs};

const JOINT_COLUMNS: u32 = 3;

/// Images and the 3D scene above; joints, latency, servos and events below.
pub(crate) fn layout(Setup { contract, robot, .. }: &Setup) -> Blueprint {
    let mut views: Vec<ContainerLike> = Vec::new();
    for (name, is_depth) in contract.cameras.iter().map(|camera| (&camera.name, camera.max_depth.is_some())) {
        let origin = if is_depth { entities::depth(name) } else { entities::camera(name) };
        views.push(Spatial2DView::new(format!("Camera: {name}")).with_origin(origin).into());
        let input = Spatial2DView::new(format!("Policy input: {name}")).with_origin(entities::policy_input(name));
        views.push(input.into());
    }
    views.push(Spatial3DView::new("Robot").with_origin(entities::WORLD).into());

    let joints = (robot.joints.iter())
        .map(|joint| TimeSeriesView::new(format!("{} (rad)", joint.name)).with_origin(entities::joint(&joint.name)));
    let charts = [
        if robot.has_legs() { ("Battery (%)", entities::BATTERY) } else { ("Outcomes", entities::OUTCOMES) },
        ("Latency (ms)", entities::LATENCY),
        ("Clamps", entities::CLAMPS),
        ("Load (%)", entities::LOAD),
        ("°C", entities::TEMPERATURE),
        ("Volts", entities::VOLTAGE),
    ];
    let health = Vertical::new([
        Tabs::new(charts.map(|(name, entity)| TimeSeriesView::new(name).with_origin(entity).into())).into(),
        TextLogView::new("Events").with_origin(entities::EVENTS).into(),
    ]);
    let grid = |views: Vec<TimeSeriesView>| {
        Grid::new(views.into_iter().map(ContainerLike::from)).with_grid_columns(JOINT_COLUMNS)
    };
    let mut joints: ContainerLike = grid(joints.collect()).with_name("Joints").into();
    if robot.has_legs() {
        let rates =
            legs::RATES.map(|rate| TimeSeriesView::new(rate).with_origin(format!("{}/{rate}", entities::RATES)));
        let others = [("Foot force", entities::FOOT_FORCE), ("Attitude (°)", entities::ATTITUDE)];
        let others = others.map(|(name, entity)| TimeSeriesView::new(name).with_origin(entity));
        joints = Tabs::new([grid(rates.into_iter().chain(others).collect()).with_name("Gait").into(), joints]).into();
    }
    let plots = Horizontal::new([joints, health.into()]).with_column_shares([2.0, 1.0]);

    vertical_split(Horizontal::new(views).into(), plots.into())
}

/// A vertical split, with the side panels collapsed.
pub(crate) fn vertical_split(above: ContainerLike, below: ContainerLike) -> Blueprint {
    Blueprint::new(Vertical::new([above, below]))
        .with_auto_views(false)
        .with_blueprint_panel(BlueprintPanel::from_state(PanelState::Collapsed))
        .with_selection_panel(SelectionPanel::from_state(PanelState::Collapsed))
        .with_time_panel(TimePanel::new().with_state(PanelState::Collapsed).with_timeline(entities::TIMELINE))
}
