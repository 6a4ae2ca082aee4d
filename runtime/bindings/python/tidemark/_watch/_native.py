"""The library behind this package, as ctypes sees it. Each module declares the functions that it uses."""

import ctypes

from tidemark._library import PREFIX

#: Its calls keep Python's lock, as a thread can take milliseconds to get that back.
native = ctypes.PyDLL(str(PREFIX / "lib/libtidemark_frameworks.so"))
