"""The ROS 2 nodes: each `*_node` module joins a few stages and topics."""

from speaker_localization.process import use_one_thread

use_one_thread()  # here, because it has to come before any node's import of NumPy
