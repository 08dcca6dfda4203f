"""Which executor runs which kind of bolt."""

import numpy as np

from topology.api.columns import ColumnBolt
from topology.api.components import BatchBolt, Bolt
from topology.api.operator import Operator
from topology.engine.executors.base import Executor, Workbench
from topology.engine.executors.batches import BatchExecutor
from topology.engine.executors.columns import ColumnExecutor
from topology.engine.executors.manual import ManualExecutor
from topology.engine.executors.operators import OperatorExecutor


def executor_for(bolt: Bolt, bench: Workbench, random: np.random.Generator) -> Executor:
    if isinstance(bolt, BatchBolt):
        return BatchExecutor(bolt, bench)
    if isinstance(bolt, ColumnBolt):
        return ColumnExecutor(bolt, bench)
    if isinstance(bolt, Operator):
        return OperatorExecutor(bolt, bench)
    if not bolt.auto_ack:
        return ManualExecutor(bolt, bench, seed=int(random.integers(1 << 62)))
    return Executor(bolt, bench)
