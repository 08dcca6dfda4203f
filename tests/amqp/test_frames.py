import random

import pytest
from pika import frame, spec

from topology.connect.amqp.frames import DeliveryReader


@pytest.mark.parametrize("seed", range(20))
def test_messages_and_other_frames_come_out_whole_however_the_bytes_are_cut(seed):
    dice = random.Random(seed)
    stream, messages, others = b"", [], []
    for tag in range(1, 40):
        key, id = dice.choice(["", "é"]), dice.choice([None, None, "a", "b"])
        pieces = [dice.randbytes(dice.randint(1, 50)) for _ in range(dice.randint(0, 3))]
        messages.append((tag, key, id, body := b"".join(pieces)))
        for each in [
            frame.Method(1, spec.Basic.Deliver("consumer", tag, False, "exchange", key)),
            frame.Header(1, len(body), spec.BasicProperties(message_id=id)),
            *(frame.Body(1, piece) for piece in pieces),
        ]:
            stream += each.marshal()
            if dice.random() < 0.2:
                others.append(dice.choice([frame.Heartbeat(), frame.Method(1, spec.Basic.QosOk())]).marshal())
                stream += others[-1]

    delivered, passed_on = [], []

    def note(method, properties, body):
        delivered.append((method.delivery_tag, method.routing_key, properties.message_id, body))

    reader = DeliveryReader(note, passed_on.append, largest_body=150)
    while stream:
        cut = dice.choice([1, 2, 7, 8, 300])
        reader.feed(stream[:cut])
        stream = stream[cut:]
    assert (delivered, passed_on) == (messages, others)
