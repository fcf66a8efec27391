<!-- A webcam on a pan-tilt mount with two servos, and a ball that drifts in front of it. -->
<mujoco model="pan-tilt">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>

  <default>
    <joint damping="0.6" frictionloss="0.05" armature="0.028"/>
    <position kp="18" forcerange="-2.9 2.9" inheritrange="1"/>
    <geom type="box" contype="0" conaffinity="0" rgba="0.2 0.2 0.22 1"/>
  </default>

  <worldbody>
    <light directional="true" dir="0.4 0.2 -1"/>
    <geom name="table" type="plane" size="1.2 1.2 0.1" rgba="0.7 0.7 0.68 1"/>
    <geom name="wall" type="plane" pos="1.2 0 0.6" zaxis="-1 0 0" size="0.6 1.2 0.1" rgba="0.8 0.8 0.85 1"/>

    <body name="base" pos="0 0 0.05">
      <geom size="0.03 0.03 0.05"/>
      <body name="yoke" pos="0 0 0.07">
        <joint name="pan" axis="0 0 1" range="-1.4 1.4"/>
        <geom size="0.015 0.03 0.02"/>
        <body name="head" pos="0 0 0.04">
          <joint name="tilt" axis="0 -1 0" range="-0.7 0.9"/>
          <geom size="0.02 0.035 0.015"/>
          <camera name="eye" pos="0.025 0 0" xyaxes="0 -1 0 0 0 1" fovy="60"/>
        </body>
      </body>
    </body>

    <!-- The ball floats, as if held by hand. -->
    <body name="ball" pos="0.6 0 0.2" gravcomp="1">
      <freejoint/>
      <geom name="ball" type="sphere" size="0.035" rgba="0.1 0.8 0.2 1"/>
    </body>
  </worldbody>

  <actuator>
    <position joint="pan"/>
    <position joint="tilt"/>
  </actuator>
</mujoco>
