"""The preloaded interpreter: main.py SETTINGS COMMAND..., with a socket to its keeper as descriptor 3.

It imports the libraries that COMMAND's script begins with, and then forks one process for each attempt.
docs/preload.md says what a script may rely on. Any Python can parse this one file.
"""

import os
import sys

# None of the user's modules may stand in for one of ours, and none of ours for one of theirs.
here = os.path.dirname(os.path.abspath(__file__))
started_with = set(sys.modules)
search_path = sys.path[0 if getattr(sys.flags, "safe_path", False) else 1 :]
sys.path[:] = [entry for entry in search_path if entry.startswith(os.path.dirname(os.__file__))]
sys.path.insert(0, here)

try:
    if sys.hexversion < 0x03090000:
        raise ImportError
    import server
except ImportError:
    os.write(3, b'{"start": "fresh", "reason": "preloading needs Python 3.9 or later, with ctypes"}\n')
    os.close(3)
    os.chdir(os.environ["PWD"])
    os.execv(sys.executable, sys.argv[2:])

sys.path[:] = search_path
sys.path_importer_cache.pop(here, None)
for name in set(sys.modules) - started_with:
    if os.path.dirname(getattr(sys.modules[name], "__file__", None) or "") == here:
        del sys.modules[name]

server.serve(started_with)()
