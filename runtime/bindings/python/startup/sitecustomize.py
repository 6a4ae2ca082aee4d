"""Starts Tidemark's import hook, and then the `sitecustomize` that this file hides.

`tidemark run` puts this folder in front of PYTHONPATH, so every Python process of the job runs this file as it starts.
That may be any version, so the file keeps to what Python 2 can parse.
"""

import sys

if sys.hexversion >= 0x03060000:
    __import__("_tidemark_hook")

sys.path[:] = [folder for folder in sys.path if folder != __file__.rpartition("/")[0]]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
