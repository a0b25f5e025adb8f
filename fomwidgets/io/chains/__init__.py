"""Users' chains: `identify` finds the format, its module reads it, and `reading` makes the `Chain`."""

from fomwidgets.io.chains.reading import read_chain

__all__ = ["read_chain"]
