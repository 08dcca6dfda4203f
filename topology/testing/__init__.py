"""Test a bolt, or a whole topology on a fake clock, with no broker and no threads."""

from topology.testing.bolts import BoltResult, run_bolt
from topology.testing.network import Network
from topology.testing.simulation import Simulation

__all__ = ["BoltResult", "Network", "Simulation", "run_bolt"]
