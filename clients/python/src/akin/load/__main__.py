import sys

from akin.load.command import main

sys.exit(main())
