"""The OPC UA interface."""

from spectrail.api.opcua.server import publishing

__all__ = ["publishing"]
