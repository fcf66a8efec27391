<!-- What the planar creatures share: two Euler steps to a control step, a floor, and hinges about −y. -->
<mujoco>
  <option timestep="0.005" integrator="Euler" solver="Newton" iterations="4" ls_iterations="8">
    <!-- One creature is one island, so looking for more only costs time. -->
    <flag island="disable"/>
  </option>

  <default>
    <joint axis="0 -1 0"/>
    <geom type="capsule" density="1000"/>
    <motor ctrlrange="-1 1"/>
    <default class="root">
      <joint damping="0" armature="0"/>
    </default>
  </default>
</mujoco>
