"""A source that a test feeds as it goes."""

from tests.rules.trying import payloads
from topology import Spout


class Live(Spout):
    """In each life it starts from its first message, as a source that has lost its commits does."""

    outputs = ["value", "topic"]

    def __init__(self):
        log = []
        self.log = lambda: log  # A closure is not copied with the spout.

    def send(self, *messages):
        self.log().extend(payloads(messages))

    def open(self, context):
        self.emitted = 0

    def next_tuple(self):
        if self.emitted < len(self.log()):
            self.emit([self.log()[self.emitted], "a/b"], id=self.emitted)
            self.emitted += 1

    def locate(self, id):
        return "log", id
