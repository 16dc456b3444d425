"""The child process that `LiteProcess` starts. Its one argument is the folder of the data."""

import sys

from memstream.errors import SetupError
from memstream_workers.stores.hot.lite.internals import check_internals

if __name__ == "__main__":
    try:
        check_internals()
    except SetupError as error:
        sys.exit(str(error))
    # Only now, because the patches import the names that were just checked.
    from memstream_workers.stores.hot.lite.server import serve

    try:
        serve(sys.argv[1], port=None)
    except SetupError as error:
        sys.exit(str(error))
