"""A stand-in for a Vertica server, which speaks the wire protocol to the unmodified driver.

It follows Vertica's manual and the driver's source. Passing against it proves nothing about the rest.
"""

from tests.support.vertica.server import VerticaStandIn

__all__ = ["VerticaStandIn"]
