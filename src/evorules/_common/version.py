"""The release, for the package and for the pages that it signs."""

__version__ = "0.1.0"
