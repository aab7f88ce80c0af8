<launch>
  <!-- Joins arrays into positions. Start each array with live.launch.xml, in its own namespace. -->
  <arg name="config" description="A parameter file with fusion.arrays and fusion.poses"/>
  <arg name="namespace" default="" description="Namespace of the joined topics"/>
  <arg name="frame" default="" description="Frame of the positions; empty keeps the config's"/>
  <arg name="rviz" default="false" description="Show the speakers in RViz"/>
  <arg name="use_sim_time" default="false" description="Follow /clock"/>

  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <node pkg="speaker_localization" exec="fusion_node" output="screen">
      <param name="config" value="$(var config)" type="str"/>
      <param name="fusion.frame_id" value="$(var frame)" type="str"/>
      <param name="use_sim_time" value="$(var use_sim_time)"/>
    </node>
    <include file="$(dirname)/derive.py"/>
    <include file="$(dirname)/rviz.xml" if="$(var rviz)">
      <arg name="view" value="$(var fusion_frame)"/>
    </include>
  </group>
</launch>
