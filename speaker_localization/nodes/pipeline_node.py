"""Every stage in one process, which passes data in memory and so needs the least CPU."""

from speaker_localization.nodes.base import BaseNode, run
from speaker_localization.nodes.stages.capture import CaptureStage
from speaker_localization.nodes.stages.delays import DelayStage
from speaker_localization.nodes.stages.tracking import TrackingStage
from speaker_localization.nodes.topics.audio_input import AudioInput
from speaker_localization.nodes.topics.evidence import EvidenceOrder

SECTIONS = ["array", "headsets", "capture", "tdoa", "tracker", "meeting", "classifier"]


class PipelineNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("pipeline_node", SECTIONS)
        listeners = [TrackingStage(self).take]
        if self.config.classifier.model:
            from speaker_localization.nodes.stages.classifying import ClassifyingStage  # if needed

            listeners.append(ClassifyingStage(self).take)
        delays = DelayStage(self, EvidenceOrder(*listeners).take)
        if self.config.capture.external:
            AudioInput(self, delays.take)
        else:
            CaptureStage(self, delays.take)


def main() -> None:
    run(PipelineNode)


if __name__ == "__main__":
    main()
