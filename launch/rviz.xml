<launch>
  <!-- A part of the other files: shows the speakers in the frame `view`. -->
  <node pkg="rviz2" exec="rviz2"
    args="-d $(find-pkg-share speaker_localization)/config/speakers.rviz -f $(var view)">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
