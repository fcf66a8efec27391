<!-- The two-legged walker of the SDPG paper. It moves in the x-z plane, and collides with the floor only. -->
<mujoco model="walker">
  <include file="planar.xml"/>

  <default>
    <default class="walker">
      <joint damping="0.1" armature="0.01" solimplimit="0 0.99 0.01"/>
      <geom contype="1" conaffinity="0" friction="0.7"/>
    </default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" size="0 2 0.1" friction="0.7" rgba="0.45 0.5 0.55 1"/>
    <body name="torso" pos="0 0 1.3" childclass="walker">
      <camera name="side" mode="track" pos="0 -2 -0.5" xyaxes="1 0 0 0 0 1" fovy="60"/>
      <joint name="x" class="root" type="slide" axis="1 0 0"/>
      <joint name="z" class="root" type="slide" axis="0 0 1"/>
      <joint name="pitch" class="root" axis="0 1 0"/>
      <geom size="0.07 0.3" rgba="0.95 0.6 0.15 1"/>
      <body name="right_thigh" pos="0 -0.05 -0.3">
        <joint name="right_hip" range="-20 100"/>
        <geom pos="0 0 -0.225" size="0.05 0.225" rgba="0.35 0.7 0.95 1"/>
        <body name="right_shin" pos="0 0 -0.45">
          <joint name="right_knee" range="-150 0"/>
          <geom pos="0 0 -0.25" size="0.04 0.25" rgba="0.35 0.7 0.95 1"/>
          <body name="right_foot" pos="0 0 -0.5">
            <joint name="right_ankle" range="-45 45"/>
            <geom pos="0.06 0 0" zaxis="1 0 0" size="0.05 0.1" rgba="0.95 0.25 0.3 1"/>
          </body>
        </body>
      </body>
      <body name="left_thigh" pos="0 0.05 -0.3">
        <joint name="left_hip" range="-20 100"/>
        <geom pos="0 0 -0.225" size="0.05 0.225" rgba="0.4 0.9 0.4 1"/>
        <body name="left_shin" pos="0 0 -0.45">
          <joint name="left_knee" range="-150 0"/>
          <geom pos="0 0 -0.25" size="0.04 0.25" rgba="0.4 0.9 0.4 1"/>
          <body name="left_foot" pos="0 0 -0.5">
            <joint name="left_ankle" range="-45 45"/>
            <geom pos="0.06 0 0" zaxis="1 0 0" size="0.05 0.1" rgba="0.95 0.9 0.3 1"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="right_hip" joint="right_hip" gear="100"/>
    <motor name="right_knee" joint="right_knee" gear="50"/>
    <motor name="right_ankle" joint="right_ankle" gear="20"/>
    <motor name="left_hip" joint="left_hip" gear="100"/>
    <motor name="left_knee" joint="left_knee" gear="50"/>
    <motor name="left_ankle" joint="left_ankle" gear="20"/>
  </actuator>
</mujoco>
