from survpath.words import *  # noqa: F403
