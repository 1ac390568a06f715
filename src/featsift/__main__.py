import sys

from featsift.cli import main

sys.exit(main())
