import sys

from cgs_perception.cli.main import main

sys.exit(main())
