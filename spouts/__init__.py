"""Ready-made sources."""

from pkgutil import extend_path

from spouts.file import FileSpout
from spouts.iterable import IterableSpout

__all__ = ["FileSpout", "IterableSpout"]

# A project's own folder named spouts, if it has no __init__.py, can then be imported beside this one.
__path__ = extend_path(__path__, __name__)
