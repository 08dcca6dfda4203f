"""A stand-in for Azure IoT Hub, on loopback. Azure's unmodified client reads from it.

It was written from that client's source and Azure's documentation, and has not been compared with a real hub.
"""

from tests.support.iothub.server import StandIn

__all__ = ["StandIn"]
