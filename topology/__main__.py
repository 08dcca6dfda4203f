"""`python -m topology`, and the `topology` script."""

import os
import sys


def main() -> None:
    # `python -m` puts the working directory first, where a user's cluster.py would hide ours.
    if sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]
    from cluster.cli.app import main as run

    run()


if __name__ == "__main__":
    main()
