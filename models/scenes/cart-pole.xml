<!-- Stores and renders the state of CartPole-v1. Its dynamics are Gymnasium's equations, not MuJoCo's. -->
<mujoco model="cart-pole">
  <option timestep="0.02"/>
  <worldbody>
    <camera name="side" pos="0 -6 0.4" xyaxes="1 0 0 0 0 1" fovy="48"/>
    <geom name="rail" type="capsule" fromto="-2.4 0 0 2.4 0 0" size="0.03" rgba="0.7 0.7 0.7 1"/>
    <body name="cart">
      <joint name="x" type="slide" axis="1 0 0"/>
      <geom type="box" size="0.25 0.1 0.12" rgba="0.35 0.7 0.95 1"/>
      <body name="pole">
        <joint name="angle" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0 0 1" size="0.06" rgba="0.95 0.6 0.15 1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="force" joint="x" ctrlrange="-10 10"/>
  </actuator>
</mujoco>
