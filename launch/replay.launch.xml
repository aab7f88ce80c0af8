<launch>
  <!-- Tracks again from a bag, on its clock. live.launch.xml's arguments apply. -->
  <arg name="bag" description="The bag's folder"/>
  <arg name="config" description="The preset or the parameter file that it was recorded with"/>
  <arg name="namespace" default="" description="The namespace that it was recorded in"/>
  <arg name="from_audio" default="false" description="Start from the bag's audio, not its delays"/>
  <arg name="rate" default="1.0" description="Speed of the replay"/>
  <arg name="repeat" default="false" description="Play the bag again and again"/>

  <include file="$(dirname)/live.launch.xml">
    <arg name="config" value="$(var config)"/>
    <arg name="capture" value="false"/>
    <arg name="tdoa" value="$(var from_audio)"/>
    <arg name="pose_from_tf" value="false"/>
    <arg name="use_sim_time" value="true"/>
  </include>

  <!-- Only inputs are played, or results would come twice. The delay lets the nodes start. -->
  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <include file="$(dirname)/derive.py"/>
    <let name="ns" value="$(var topic_prefix)"/>
    <let name="source" value="tdoa"/>
    <let name="source" value="audio_stamped" if="$(var from_audio)"/>
    <executable unless="$(var repeat)" output="screen"
      cmd="ros2 bag play $(var bag) --clock --delay 3 --rate $(var rate) --topics $(var ns)/$(var source) $(var ns)/array_pose $(var ns)/audio_info $(var ns)/mute"/>
    <executable if="$(var repeat)" output="screen"
      cmd="ros2 bag play $(var bag) --loop --clock --rate $(var rate) --topics $(var ns)/$(var source) $(var ns)/array_pose $(var ns)/audio_info $(var ns)/mute"/>
  </group>
</launch>
