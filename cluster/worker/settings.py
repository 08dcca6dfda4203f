"""Hands a service's settings to the tasks, and says what has come of them."""

from typing import Any

from cluster.project import plans
from topology.api.errors import Unavailable
from topology.api.reports import WorkerReport
from topology.engine.messages import Reconfigure
from topology.runtime.worker import Worker
from topology.store.scope import Scope


class Settings:
    def __init__(self, worker: Worker, scope: Scope) -> None:
        self._worker = worker
        self._scope = scope
        self._sent = 0
        self._components: set[str] = set()

    def catch_up(self, version: int) -> bool:
        """Returns whether the tasks have been sent that version or a later one."""
        if self._sent >= version:
            return True
        try:
            plan = plans.load(self._scope.database, self._scope.topology)
        except Unavailable:
            return False
        # Downstream first, so that no bolt gets a tuple that its settings do not expect.
        for component in reversed(list(self._worker.topology.nodes)):
            if component in plan.settings:
                self._worker.tell_all(Reconfigure(component, plan.version, plan.settings[component]))
        self._sent, self._components = plan.version, set(plan.settings)
        return True

    def applied(self, report: WorkerReport) -> int:
        versions = (task.settings_version for task in report.tasks if task.component in self._components)
        return min(versions, default=self._sent)

    def details(self) -> dict[str, Any]:
        """From each component that takes settings and has a `details()`, which any thread may call."""
        return {
            f"{task.node.name}[{task.context.task_index}]": details()
            for task in self._worker.tasks.values()
            if task.started
            and task.node.name in self._components
            and (details := getattr(task.component, "details", None))
        }
