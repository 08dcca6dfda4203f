"""Gives each emitted tuple one parent: its anchor, a joint of its anchors, or a tree of its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topology.engine.cargo import Sender
from topology.engine.emits import Emitted
from topology.engine.executors.base import Outcome, joint_tag
from topology.engine.executors.calls import UNANCHORED
from topology.engine.identity import Identities, children_of
from topology.engine.ledger import random_edges
from topology.engine.origin import Origin
from topology.engine.outbox import Outbox
from topology.engine.table import Edges, Ints
from topology.engine.upstream import salt_of


def pass_on(outcome: Outcome, origin: Origin, outbox: Outbox, random: np.random.Generator) -> None:
    first_joint = len(outcome.roots)
    lineage = [(outcome.roots, outcome.edges)]
    identities = (
        [np.zeros((3, first_joint), np.int64) if outcome.identities is None else outcome.identities]
        if origin.is_followed
        else []
    )
    if outcome.joints:
        identities += [origin.own_identities(len(outcome.joints))] if identities else []
        lineage = _join(outcome, origin, random)
    count = first_joint + len(outcome.joints)
    emits, retained = [], False
    for table, tags in outcome.emits:
        if np.count_nonzero(tags < 0):
            loose = np.flatnonzero(tags == UNANCHORED)
            tags = np.where(tags < UNANCHORED, first_joint + joint_tag(tags), tags)
            if len(loose):
                messages = origin.admit(table.take(loose), Sender())
                lineage.append(origin.open(messages))
                tags[loose] = np.arange(count, count + len(loose))
                count, retained = count + len(loose), True
                identities += [messages.table.identities] if identities else []
        emits.append(Emitted(table, tags))
    if identities and emits:
        emits = _identified(emits, np.concatenate(identities, axis=1), first_joint + len(outcome.joints))
    roots, edges = lineage[0] if len(lineage) == 1 else map(np.concatenate, zip(*lineage, strict=True))
    outbox.send(emits, roots, edges, retained=retained)


def _join(outcome: Outcome, origin: Origin, random: np.random.Generator) -> list[tuple[Ints, Edges]]:
    edges, shares = outcome.edges.copy(), []
    for rows in outcome.joints:
        pieces = random_edges(random, len(rows))
        edges[rows] -= pieces
        shares.append((outcome.roots[rows], pieces))
    return [(outcome.roots, edges), origin.join(shares)]


def _identified(emits: Sequence[Emitted], parents: Identities, first_loose: int) -> list[Emitted]:
    """Stream by stream, since only there is the order of a tuple's children the same in any batch."""
    places: dict[str, list[int]] = {}
    for at, (table, _) in enumerate(emits):
        places.setdefault(table.stream.name, []).append(at)
    identified = list(emits)
    for same_stream in places.values():
        tags = np.concatenate([emits[at].tags for at in same_stream])
        children = children_of(parents, tags, salt_of(emits[same_stream[0]].table.stream))
        if first_loose < parents.shape[1]:  # A root is replayed as it was admitted.
            children[:, tags >= first_loose] = parents[:, tags[tags >= first_loose]]
        for at in same_stream:
            table, own_tags = emits[at]
            identified[at] = Emitted(replace(table, identities=children[:, : len(table)]), own_tags)
            children = children[:, len(table) :]
    return identified
