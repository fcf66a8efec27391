<!--
  The SO-101 arm. Joint frames, ranges, masses and inertias are those published by The Robot Studio and
  MuJoCo Menagerie. Zero is the middle of each joint's travel. Box and cylinder geoms approximate
  the printed parts. Those from the wrist on collide with objects and the table, but not with each other. The jaws'
  stepped gripping faces are within 1.5 mm of the maker's meshes.
-->
<mujoco model="so101">
  <compiler angle="radian" autolimits="true"/>

  <default>
    <default class="so101">
      <joint type="hinge" axis="0 0 1" damping="0.6" frictionloss="0.052" armature="0.028"/>
      <!-- Published kp values for this servo range from 17.8 to 998. Its measured deflection under load implies 20 to 50. -->
      <position kp="17.8" forcerange="-2.94 2.94" inheritrange="1"/>
      <geom type="box" material="plastic" contype="0" conaffinity="0"/>
      <default class="servo">
        <geom material="servo"/>
      </default>
      <default class="solid">
        <geom contype="1"/>
      </default>
    </default>
  </default>

  <asset>
    <material name="plastic" rgba="0.95 0.78 0.16 1" specular="0.2"/>
    <material name="servo" rgba="0.1 0.1 0.11 1" specular="0.4"/>
  </asset>

  <worldbody>
    <body name="base" childclass="so101">
      <inertial mass="0.147" pos="0.0137179 -0.000052 0.0334843"
                fullinertia="114.686e-6 136.117e-6 130.364e-6 -0.459787e-6 4.97151e-6 0.0975275e-6"/>
      <geom pos="0.021 0 0.007" size="0.043 0.055 0.007"/>
      <geom pos="-0.002 0 0.04" size="0.028 0.024 0.03"/>
      <geom class="servo" pos="0.027 0 0.044" size="0.023 0.0124 0.017"/>

      <body name="shoulder" pos="0.0388353 0 0.0624" quat="0 0 -1 0">
        <joint name="shoulder_pan" range="-1.91986 1.91986"/>
        <inertial mass="0.100006" pos="-0.0307604 -0.000017 -0.0252713"
                  fullinertia="83.759e-6 81.0403e-6 23.9783e-6 0.0755525e-6 -1.16342e-6 0.154663e-6"/>
        <geom type="cylinder" pos="0 0 -0.005" size="0.014 0.005"/>
        <geom pos="-0.031 0 0.004" size="0.017 0.024 0.04"/>
        <geom class="servo" pos="-0.0304 0 -0.043" size="0.0124 0.017 0.023"/>

        <body name="upper_arm" pos="-0.0303992 -0.0182778 -0.0542" quat="1 -1 -1 -1">
          <joint name="shoulder_lift" range="-1.7453293 1.7453293"/>
          <inertial mass="0.103" pos="-0.089847 -0.008382 0.018409"
                    fullinertia="40.8002e-6 147.318e-6 142.487e-6 -19.7819e-6 -0.0403016e-6 0.00897326e-6"/>
          <geom pos="-0.015 0 -0.007" size="0.027 0.012 0.005"/>
          <geom pos="-0.015 0 0.044" size="0.027 0.012 0.005"/>
          <geom pos="-0.085 0 0.0185" size="0.044 0.012 0.027"/>
          <geom class="servo" pos="-0.1126 -0.017 0.0185" size="0.0124 0.023 0.017"/>

          <body name="lower_arm" pos="-0.11257 -0.028 0" quat="1 0 0 1">
            <joint name="elbow_flex" range="-1.69 1.69"/>
            <inertial mass="0.104" pos="-0.09807 0.0032438 0.018283"
                      fullinertia="28.7438e-6 159.844e-6 145.29e-6 7.41152e-6 1.26409e-6 -0.0490188e-6"/>
            <geom pos="-0.015 0 -0.007" size="0.027 0.012 0.005"/>
            <geom pos="-0.015 0 0.044" size="0.027 0.012 0.005"/>
            <geom pos="-0.079 0.002 0.0185" size="0.038 0.015 0.026"/>
            <geom class="servo" pos="-0.1224 0.0052 0.0185" size="0.023 0.0124 0.017"/>

            <body name="wrist" pos="-0.1349 0.0052 0" quat="1 0 0 -1">
              <joint name="wrist_flex" range="-1.658063 1.658063"/>
              <inertial mass="0.079" pos="-0.000103 -0.0386143 0.0281156"
                        fullinertia="36.8263e-6 25.391e-6 21.0e-6 0.017893e-6 -0.0528128e-6 3.6412e-6"/>
              <geom pos="0 -0.005 -0.007" size="0.012 0.017 0.005"/>
              <geom pos="0 -0.005 0.044" size="0.012 0.017 0.005"/>
              <geom class="solid" pos="0 -0.028 0.021" size="0.017 0.009 0.034"/>
              <geom class="solid" material="servo" pos="0 -0.043 0.0306" size="0.0124 0.017 0.023"/>

              <body name="gripper" pos="0 -0.0611 0.0181" quat="0.0172091 -0.0172091 0.706897 0.706897">
                <joint name="wrist_roll" range="-2.7438473 2.7438473"/>
                <inertial mass="0.087" pos="0.000214 0.000245 -0.025187"
                          fullinertia="27.5087e-6 43.3657e-6 34.5059e-6 -0.335241e-6 -5.7352e-6 -0.0517847e-6"/>
                <geom pos="-0.0025 0 -0.008" size="0.032 0.0235 0.003"/>
                <geom name="palm" class="solid" pos="-0.016 0 -0.024" size="0.019 0.0235 0.014"/>
                <geom name="palm/servo" class="solid" material="servo" pos="0.0077 0 -0.0234" size="0.0227 0.0175 0.0124"/>
                <geom name="fixed_pad" class="solid" pos="-0.0112 -0.0002 -0.0997" size="0.0033 0.0048 0.0047"/>
                <geom name="fixed_pad/middle" class="solid" pos="-0.0143 -0.0002 -0.08" size="0.00355 0.0073 0.015"/>
                <geom name="fixed_pad/root" class="solid" pos="-0.0203 -0.0002 -0.0515" size="0.007 0.0103 0.0135"/>
                <geom name="fixed_pad/back" class="solid" pos="-0.0238 -0.0002 -0.0625" size="0.0042 0.0085 0.0235" euler="0 -0.349 0"/>
                <geom name="saccade_bracket_wrist" class="solid" pos="-0.001 0.0625 -0.0402" size="0.0205 0.019 0.0025" euler="-0.57 0 0"/>
                <geom name="saccade_bracket_wrist/arm" class="solid" pos="-0.0008 0.035 -0.03" size="0.011 0.012 0.0024"/>
                <site name="fixed_tip" pos="-0.0079 -0.0002 -0.1044" group="3"/>
                <site name="fingertips" pos="0.012 -0.000218 -0.098127" group="3"/>
                <!-- A wide-angle camera on the official wrist mount. -->
                <camera name="wrist" pos="0 0.055 -0.045" euler="-0.57 0 0" fovy="75"/>

                <body name="jaw" pos="0.0202 0.0188 -0.0234" quat="1 1 0 0">
                  <joint name="gripper" range="-0.174533 1.7453292"/>
                  <inertial mass="0.012" pos="-0.001575 -0.0300244 0.0192755"
                            fullinertia="6.61427e-6 1.89032e-6 5.28738e-6 -0.319807e-6 -0.00590717e-6 -0.109945e-6"/>
                  <geom type="cylinder" pos="0 0 0.019" size="0.01 0.024"/>
                  <geom name="moving_pad/fork" class="solid" pos="-0.0006 -0.011 0.0189" size="0.009 0.011 0.021"/>
                  <geom name="moving_pad/root" class="solid" pos="-0.0014 -0.042 0.0189" size="0.0069 0.02 0.0087"/>
                  <geom name="moving_pad/middle" class="solid" pos="-0.00515 -0.067 0.0189" size="0.00515 0.005 0.0066"/>
                  <geom name="moving_pad" class="solid" pos="-0.00855 -0.077 0.0189" size="0.00375 0.005 0.0048"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position class="so101" joint="shoulder_pan"/>
    <position class="so101" joint="shoulder_lift"/>
    <position class="so101" joint="elbow_flex"/>
    <position class="so101" joint="wrist_flex"/>
    <position class="so101" joint="wrist_roll"/>
    <position class="so101" joint="gripper"/>
  </actuator>
</mujoco>
