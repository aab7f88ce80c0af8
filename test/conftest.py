"""Makes `sounds.py` importable from every test folder."""

import sys
from pathlib import Path

from speaker_localization.process import use_one_thread

use_one_thread()
sys.path.insert(0, str(Path(__file__).parent))
