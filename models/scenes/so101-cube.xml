<!-- An SO-101 on a table, with a red cube and one fixed camera. -->
<mujoco model="so101-cube">
  <include file="../robots/so101.xml"/>

  <!--
    The friction cone and impratio are as in MuJoCo Menagerie's SO-101. Without them a grasped cube slips out.
    The solver usually converges early, but with a limit of 6 iterations a pinched cube is ejected.
  -->
  <option timestep="0.01" integrator="implicitfast" cone="elliptic" impratio="10"
          iterations="30" ls_iterations="30" tolerance="1e-5"/>

  <worldbody>
    <light directional="true" dir="-0.3 -0.2 -1" castshadow="false"/>
    <geom name="table" type="plane" pos="0.25 0 0" size="0.5 0.6 0.1" rgba="0.7 0.7 0.68 1"
          contype="0" conaffinity="1"/>

    <!-- It looks at (0.19, 0, 0.05), between the base and the cube, so that both are in view. -->
    <camera name="front" pos="0.52 0.22 0.30" xyaxes="-0.22 0.33 0 -0.0825 -0.055 0.1573" fovy="48"/>

    <body name="cube" pos="0.22 0 0.0125">
      <freejoint/>
      <!-- The priority makes the cube's friction apply to all its contacts. -->
      <geom name="cube" type="box" size="0.0125 0.0125 0.0125" mass="0.02" rgba="0.85 0.1 0.1 1" priority="1"/>
    </body>
  </worldbody>
</mujoco>
