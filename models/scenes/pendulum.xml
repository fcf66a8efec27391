<!-- Stores and renders the state of Pendulum-v1. Its dynamics are Gymnasium's equations, not MuJoCo's. -->
<mujoco model="pendulum">
  <option timestep="0.05"/>
  <worldbody>
    <camera name="side" pos="0 -3 0" xyaxes="1 0 0 0 0 1" fovy="42"/>
    <body name="rod">
      <joint name="angle" axis="0 -1 0"/>
      <geom type="capsule" fromto="0 0 0 0 0 1" size="0.08" rgba="0.95 0.35 0.3 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="torque" joint="angle" ctrlrange="-2 2"/>
  </actuator>
</mujoco>
