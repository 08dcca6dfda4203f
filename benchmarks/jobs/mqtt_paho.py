"""paho alone, at QoS 1 with the widest window. It counts messages, and says when it has them all."""

import sys

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

port, missing = map(int, sys.argv[1:])


def count(*_):
    global missing
    missing -= 1
    if not missing:
        print("done", flush=True)


window = Properties(PacketTypes.CONNECT)
window.ReceiveMaximum = 65_535
client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
client.on_message = count
client.on_subscribe = lambda *_: print("subscribed", flush=True)
client.connect("127.0.0.1", port, properties=window)
client.subscribe("sensors", 1)
client.loop_forever()
