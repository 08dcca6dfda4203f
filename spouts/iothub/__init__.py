"""Azure IoT Hub as a source. `spout` ties the other modules together."""

from spouts.iothub.spout import IotHubSpout

__all__ = ["IotHubSpout"]
