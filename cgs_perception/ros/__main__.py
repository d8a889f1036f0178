import sys

from cgs_perception.ros.main import main

sys.exit(main())
