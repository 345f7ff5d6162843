import sys

from faultfloor.cli.main import main

sys.exit(main(module="manual.redraw"))
