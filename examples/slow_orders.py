"""Something to look at: one bolt is slow, and another fails now and then.

topology run examples/slow_orders.py --ui
"""

import json
import random
import time

from bolts import Filter, ParseJson
from topology import BatchBolt, Bolt, Spout, TopologyBuilder

RATES = {"EUR": 1.0, "USD": 0.92, "GBP": 1.17}


class Orders(Spout):
    outputs = ["value"]

    def next_tuple(self):
        currency = "CHF" if random.random() < 0.002 else random.choice(list(RATES))
        order = {"customer": random.randrange(1000), "amount": random.randrange(1, 200), "currency": currency}
        self.emit([json.dumps(order).encode()])


class Convert(Bolt):
    outputs = ["customer", "euros"]

    def prepare(self, context):
        self.context = context

    def execute(self, order):
        self.emit([order.customer, order.amount * RATES[order.currency]])
        self.context.count(f"orders in {order.currency}")


class CheckCredit(Bolt):
    outputs = ["customer", "euros"]

    def execute(self, order):
        time.sleep(random.expovariate(1 / 0.004))  # As a call to another service would.
        self.emit(order)


class Discard(BatchBolt):
    def execute_batch(self, batch):
        time.sleep(0.01)


builder = TopologyBuilder("orders")
builder.set_spout("orders", Orders())
schema = {"customer": int, "amount": int, "currency": str}
builder.set_bolt("parse", ParseJson(schema)).shuffle_grouping("orders")
builder.set_bolt("convert", Convert()).shuffle_grouping("parse")
builder.set_bolt("credit", CheckCredit(), parallelism=3).fields_grouping("convert", "customer")
builder.set_bolt("store", Discard()).shuffle_grouping("credit")
builder.set_bolt("large", Filter(lambda order: order.euros > 150)).shuffle_grouping("convert")
builder.set_bolt("alert", Discard()).shuffle_grouping("large")
orders = builder.create_topology()
