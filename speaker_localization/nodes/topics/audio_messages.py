"""Imports `audio_common_msgs`, or says in one message what to install."""

from speaker_localization.process import fail

try:
    from audio_common_msgs.msg import AudioData, AudioDataStamped, AudioInfo
except ImportError:
    fail(
        "audio_common_msgs is missing or has no AudioDataStamped. Install the one from "
        "ros-drivers (apt install ros-$ROS_DISTRO-audio-common-msgs); mgonzs13's package of the "
        "same name is unrelated, and must not be in the workspace"
    )

__all__ = ["AudioData", "AudioDataStamped", "AudioInfo"]
