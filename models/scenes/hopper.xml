<!-- The one-legged hopper of the SDPG paper. It moves in the x-z plane. -->
<mujoco model="hopper">
  <include file="planar.xml"/>

  <worldbody>
    <geom name="floor" type="plane" size="0 2 0.1" friction="0.9" rgba="0.45 0.5 0.55 1"/>
    <body name="torso" pos="0 0 1.25">
      <camera name="side" mode="track" pos="0 -2 -0.5" xyaxes="1 0 0 0 0 1" fovy="60"/>
      <joint name="x" class="root" type="slide" axis="1 0 0"/>
      <joint name="z" class="root" type="slide" axis="0 0 1"/>
      <joint name="pitch" class="root" axis="0 1 0"/>
      <geom size="0.05 0.2" friction="0.9" rgba="0.95 0.6 0.15 1"/>
      <body name="thigh" pos="0 0 -0.2">
        <joint name="hip" range="-150 0"/>
        <geom pos="0 0 -0.225" size="0.05 0.225" friction="0.9" rgba="0.35 0.7 0.95 1"/>
        <body name="shin" pos="0 0 -0.45">
          <joint name="knee" range="-150 0"/>
          <geom pos="0 0 -0.25" size="0.04 0.25" friction="0.9" rgba="0.4 0.9 0.4 1"/>
          <body name="foot" pos="0 0 -0.5">
            <joint name="ankle" range="-45 45"/>
            <geom pos="0.06 0 0" zaxis="1 0 0" size="0.06 0.195" friction="2" rgba="0.95 0.25 0.3 1"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="hip" joint="hip" gear="200"/>
    <motor name="knee" joint="knee" gear="200"/>
    <motor name="ankle" joint="ankle" gear="200"/>
  </actuator>
</mujoco>
