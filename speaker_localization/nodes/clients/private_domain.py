"""Keeps a demo, a test or a benchmark apart from every robot, and from each other."""

import os
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from speaker_localization.core.errors import InputError

DOMAINS = range(60, 102)  # their ports lie below Linux's ephemeral range


@contextmanager
def private_domain() -> Iterator[dict[str, str]]:
    """Yields an environment whose DDS stays on this machine, in a domain that is not in use."""
    for domain in random.sample(DOMAINS, len(DOMAINS)):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as claim:
            first_port = 7400 + 250 * domain
            try:
                claim.bind(("127.0.0.1", first_port + 249))  # the domain's last port, as a lock
                with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                    probe.bind(("127.0.0.1", first_port + 10))  # its first participant's
            except OSError:
                continue
            yield _environment(domain)
            return
    raise InputError(f"every ROS domain from {DOMAINS[0]} to {DOMAINS[-1]} is in use")


def _environment(domain: int) -> dict[str, str]:
    outward = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")
    environment = {name: value for name, value in os.environ.items() if name not in outward}
    environment |= {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    return environment
