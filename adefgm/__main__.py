"""`python -m adefgm` is the `adefgm` command."""

import sys

from adefgm.cli import main

if __name__ == "__main__":
    sys.exit(main())
