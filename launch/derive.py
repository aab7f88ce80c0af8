"""A part of the other files: sets the variables that `derive` names."""

from launch import LaunchDescription
from launch.actions import OpaqueFunction

from speaker_localization.nodes.launching import derive


def generate_launch_description():
    def set_variables(context):
        context.launch_configurations.update(derive(context.launch_configurations))

    return LaunchDescription([OpaqueFunction(function=set_variables)])
