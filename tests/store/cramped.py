"""cramped.py BYTES ARGUMENTS...: the command line, where the system refuses to let any file grow past BYTES."""

import resource
import sys

from featsift.cli import main

sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(main(sys.argv[2:]))
