from random import Random

import pytest

from topology.engine.links import MAX_FRAME_BYTES, Links


class Pair:
    def __init__(self):
        self.in_flight, self.arrived, self.now = [], [], 0
        self.ends = [self.end(0, life=1), self.end(1, life=2)]
        for end in self.ends:
            end.set_members(1, [1, 2])

    def end(self, index, life):
        return Links(index, life, lambda to, frame: self.in_flight.append((to, frame)))

    def round(self, mishandle=lambda frames: frames):
        frames, self.in_flight = self.in_flight, []
        for to, frame in mishandle(frames):
            self.arrived += self.ends[to].receive(frame, self.now)
        self.now += 1
        for end in self.ends:
            end.tend(self.now)


def test_a_hundred_thousand_messages_arrive_in_order_and_then_the_link_is_silent():
    pair, messages = Pair(), [b"%d" % n for n in range(100_000)]
    for message in messages:
        pair.ends[0].send(1, message, 10)
    pair.round(), pair.round(), pair.round()
    assert pair.arrived == messages and pair.in_flight == []


@pytest.mark.parametrize("size", [2_048_000, 5 << 20])
def test_a_large_message_travels_in_frames_of_bounded_size(size):
    pair, message = Pair(), Random(0).randbytes(size)
    pair.ends[0].send(1, message, 0)
    assert max(len(frame) for _, frame in pair.in_flight) == MAX_FRAME_BYTES
    pair.round()
    assert pair.arrived == [message]


def test_lost_repeated_cut_and_garbled_frames_change_nothing():
    dice, pair, messages = Random(1), Pair(), [b"message %d" % n for n in range(300)]

    def mishandle(frames):
        for to, frame in dice.choices(frames, k=len(frames)):
            at = dice.randrange(len(frame))
            yield to, dice.choice([frame, frame[:at], frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :]])

    for message in messages:
        pair.ends[0].send(1, message, 0)
    for _ in range(200):
        pair.round(mishandle)
    assert pair.arrived == messages


def test_a_receiver_that_comes_late_gets_everything():
    pair = Pair()
    pair.ends[0].send(1, b"early", 0)
    for _ in range(30):
        pair.round(lambda frames: [])
    pair.round(), pair.round()
    assert pair.arrived == [b"early"]


def test_frames_from_and_for_a_replaced_worker_are_refused():
    pair = Pair()
    pair.ends[0].send(1, b"for the old", 0)
    pair.ends[1].send(0, b"from the old", 0)
    pair.ends[1] = pair.end(1, life=3)
    pair.ends[1].set_members(2, [1, 3])
    assert pair.ends[0].set_members(2, [1, 3]) == [1]
    pair.ends[0].send(1, b"for the new", 0)
    pair.round()
    assert pair.arrived == [b"for the new"]


def test_a_frame_from_a_newer_epoch_waits_until_the_receiver_knows_of_it():
    pair = Pair()
    pair.ends[0].set_members(2, [1, 2])
    pair.ends[0].send(1, b"news", 0)
    pair.round()
    assert pair.arrived == []
    pair.ends[1].set_members(2, [1, 2])
    pair.round()
    assert pair.arrived == [b"news"]
