<!-- Stores and renders the MountainCar state. Its dynamics are Gymnasium's equations. The hill is 0.45 sin 3x. -->
<mujoco model="mountain-car">
  <option timestep="0.0333333333"/>
  <default>
    <geom size="0.02" rgba="0.7 0.7 0.7 1"/>
  </default>
  <worldbody>
    <camera name="side" pos="-0.3 -3 0" xyaxes="1 0 0 0 0 1" fovy="38"/>
    <geom type="capsule" fromto="-1.20 0 0.199 -1.05 0 0.004"/>
    <geom type="capsule" fromto="-1.05 0 0.004 -0.90 0 -0.192"/>
    <geom type="capsule" fromto="-0.90 0 -0.192 -0.75 0 -0.350"/>
    <geom type="capsule" fromto="-0.75 0 -0.350 -0.60 0 -0.438"/>
    <geom type="capsule" fromto="-0.60 0 -0.438 -0.45 0 -0.439"/>
    <geom type="capsule" fromto="-0.45 0 -0.439 -0.30 0 -0.352"/>
    <geom type="capsule" fromto="-0.30 0 -0.352 -0.15 0 -0.196"/>
    <geom type="capsule" fromto="-0.15 0 -0.196 0.00 0 0.000"/>
    <geom type="capsule" fromto="0.00 0 0.000 0.15 0 0.196"/>
    <geom type="capsule" fromto="0.15 0 0.196 0.30 0 0.352"/>
    <geom type="capsule" fromto="0.30 0 0.352 0.45 0 0.439"/>
    <geom type="capsule" fromto="0.45 0 0.439 0.60 0 0.438"/>
    <geom name="flag" type="capsule" fromto="0.5 0 0.45 0.5 0 0.7" rgba="0.4 0.9 0.4 1"/>
    <body name="car">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <geom type="sphere" size="0.08" rgba="0.95 0.35 0.3 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="push" joint="x" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
