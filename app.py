"""`python app.py [MODEL]` opens the page. It takes the options of `passlens ui`."""

import sys

from viz.cli.main import main

if __name__ == "__main__":
    main(["ui", *sys.argv[1:]])
