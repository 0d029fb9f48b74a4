"""python -m referee_lab"""

import sys

from referee_lab.cli.main import main

sys.exit(main())
