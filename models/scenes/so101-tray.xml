<!-- The SO-101 and its cube, with a shallow tray that is 8 cm square. -->
<mujoco model="so101-tray">
  <include file="so101-cube.xml"/>

  <default>
    <default class="tray">
      <geom type="box" material="tray" contype="0" conaffinity="1"/>
    </default>
  </default>

  <asset>
    <material name="tray" rgba="0.15 0.3 0.85 1"/>
  </asset>

  <worldbody>
    <body name="tray" pos="0.22 0.1 0" childclass="tray">
      <!-- The tray's floor is visual only: the table supports the cube. -->
      <geom size="0.04 0.04 0.0005" conaffinity="0"/>
      <geom pos="0.0385 0 0.006" size="0.0015 0.04 0.006"/>
      <geom pos="-0.0385 0 0.006" size="0.0015 0.04 0.006"/>
      <geom pos="0 0.0385 0.006" size="0.04 0.0015 0.006"/>
      <geom pos="0 -0.0385 0.006" size="0.04 0.0015 0.006"/>
    </body>
  </worldbody>
</mujoco>
