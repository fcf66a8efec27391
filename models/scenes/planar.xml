<!-- Shared by hopper and walker: two Euler steps per control step, a floor, and hinges about −y. -->
<mujoco>
  <option timestep="0.005" integrator="Euler" solver="Newton" iterations="4" ls_iterations="8">
    <!-- There is only one constraint island, so island discovery would only cost time. -->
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
