"""`python -m sims` is `streamer-sim`."""

import sys

from sims.cli import main

sys.exit(main())
