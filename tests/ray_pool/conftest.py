from contextlib import ExitStack, closing

import pytest

from tests.ray_pool.nodes import SETTINGS, Node
from tests.support.namespaces import Network


@pytest.fixture(scope="module")
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture(scope="module")
def head(network):
    """It has two CPUs. The tests run on its machine, so their own packets stay inside too."""
    machine = network.add_host()
    with machine.entered(), Node(machine, 2) as head, pytest.MonkeyPatch.context() as patch:
        for name, value in (SETTINGS | {"RAY_ADDRESS": head.address}).items():
            patch.setenv(name, value)
        yield head


@pytest.fixture
def start_node(network, head):
    """Adds a node with one CPU."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Node(network.add_host(), 1, head))
