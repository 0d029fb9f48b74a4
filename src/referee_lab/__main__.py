"""python -m referee_lab"""

import sys

from referee_lab.cli import main

sys.exit(main())
