"""The `tidemark` command of a wheel. It becomes the real one, which finds its libraries from where it lies."""

import os
import signal
import sys
from typing import NoReturn

from tidemark._library import PREFIX


def main() -> NoReturn:
    # Python ignores these two, and that would be inherited by the command and by whatever it runs.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PREFIX / "bin/tidemark", ["tidemark", *sys.argv[1:]])


if __name__ == "__main__":
    main()
