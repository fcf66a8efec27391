<!-- The SO-101 and its cube, with a second cube to stack it on. -->
<mujoco model="so101-block">
  <include file="so101-cube.xml"/>

  <asset>
    <!-- so101-place paints the material of this name. -->
    <material name="tray" rgba="0.15 0.3 0.85 1"/>
  </asset>

  <worldbody>
    <body name="block" pos="0.22 0.1 0.0125">
      <freejoint/>
      <geom name="block" type="box" size="0.0125 0.0125 0.0125" mass="0.02" material="tray"/>
    </body>
  </worldbody>
</mujoco>
