import sys

from spectrail.api.cli import main

sys.exit(main())
