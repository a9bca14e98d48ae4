"""Runs a batch on a Ray cluster whose machines share the files. This is the driver's side."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

from lowlight_cli.batch import node
from lowlight_cli.batch.connection import connected
from lowlight_cli.batch.jobs import Job, Options, Outcome, failure
from lowlight_cli.batch.loading import LazyEnhancer
from lowlight_cli.batch.origins import Origins
from lowlight_cli.batch.outputs import Outputs, PendingResult, naming_write_errors
from lowlight_cli.batch.plan import Plan
from lowlight_cli.errors import ClusterError, LowlightError, OutputError, PhotoError
from lowlight_cli.store.disk import remove_abandoned, temporary_file

TASK_FILES, TASK_BYTES = 32, 16 << 20  # a task has no more than these, or one file
TASKS_A_CORE = 3  # under way at a time
RETRIES = 3  # of a task whose worker has died
SAMPLES = 20  # inputs that each node must see


@dataclass(slots=True)
class _Slot:
    """A job's place in the order of outcomes."""

    job: Job
    outcome: Outcome | None = None


class ClusterBatch:
    def __init__(
        self,
        plan: Plan,
        enhancer: LazyEnhancer,
        options: Options,
        address: str,
        tell: Callable[[str], None],
    ) -> None:
        self._plan, self._enhancer, self._options, self._address = plan, enhancer, options, address
        self._outputs, self._run_id = Outputs(options.overwrite, plan.is_input), os.urandom(4).hex()
        self._unreported, self._under_way = deque[_Slot](), dict[ray.ObjectRef, list[_Slot]]()
        self._folders: set[Path] = set()
        self._tell, self._cores = tell, 0

    def run(self) -> Generator[Outcome]:
        """Each job's outcome, in the plan's order. One file's failure does not stop the rest."""
        with ExitStack() as session:
            self._start(session)
            jobs, left = iter(self._plan), len(self._plan)
            while left or self._under_way:
                room = TASKS_A_CORE * max(1, self._count_cores())
                while left and len(self._under_way) < room:
                    # Smaller tasks toward the end, so that all cores finish together.
                    left -= self._take(jobs, min(TASK_FILES, 1 + left // room))
                if self._under_way:
                    self._collect()
                while self._unreported and (outcome := self._unreported[0].outcome):
                    self._unreported.popleft()
                    yield outcome

    def stop(self, patience: float) -> bool:
        """As `LocalBatch.stop`. Ending `run` has already stopped the workers."""
        return True

    def _cancel(self) -> None:
        """So that no worker writes after the sweep."""
        if tasks := list(self._under_way):
            for task in tasks:
                ray.cancel(task, force=True)
            ray.wait(tasks, num_returns=len(tasks), timeout=2)

    def _count_cores(self) -> int:
        before, self._cores = self._cores, int(ray.cluster_resources().get("CPU", 0))
        if not self._cores:
            self._tell("the cluster has no cores; waiting for a node to join")
        elif self._cores < before:
            self._tell(f"a node has left; the other {self._cores} cores take over its files")
        return self._cores

    def _start(self, session: ExitStack) -> None:
        origins = Origins(self._enhancer.settings).settled()
        enhancer = self._enhancer.for_other_machines()
        session.callback(self._sweep)
        session.enter_context(connected(self._address))
        session.callback(self._cancel)
        self._token = self._write_token()
        environment = node.DriverEnvironment.of(self._plan.samples(SAMPLES), self._token)
        self._config = ray.put(
            node.BatchConfig(enhancer, origins, self._options, environment, self._run_id)
        )
        self._work = ray.remote(num_cpus=1, max_retries=RETRIES)(node.work)
        self._check_nodes(environment)

    def _write_token(self) -> Path:
        """In the first output folder that takes it. The files of any other fail by themselves."""
        errors: dict[Path, OutputError] = {}
        for folder in (job.output.parent for job in self._plan):
            try:
                if folder not in errors:
                    with (
                        naming_write_errors(folder),
                        temporary_file(folder, run_id=self._run_id) as file,
                    ):
                        self._folders.add(folder)
                    return Path(file.name)
            except OutputError as error:
                errors[folder] = error
        raise next(iter(errors.values()))

    def _check_nodes(self, environment: node.DriverEnvironment) -> None:
        nodes = [it for it in ray.nodes() if it["Alive"] and it["Resources"].get("CPU")]
        check = ray.remote(num_cpus=0)(node.check)
        checks = [
            check.options(scheduling_strategy=OnNode(it["NodeID"], soft=True)).remote(environment)
            for it in nodes
        ]
        for it, answer in zip(nodes, checks, strict=True):
            try:
                ray.get(answer)
            except RayError as error:
                cause = error.cause if isinstance(error, RayTaskError) else error
                if isinstance(cause, ClusterError):
                    raise cause from None
                raise ClusterError(
                    f"node {it['NodeManagerHostname']} cannot run lowlight"
                    f" ({str(cause).strip().splitlines()[-1]}); install it there as it is here"
                ) from None

    def _take(self, jobs: Iterator[Job], most: int) -> int:
        """Submit the next jobs as one task. Returns how many were taken."""
        slots, taken, size = [], 0, 0
        while taken < most and size < TASK_BYTES:
            job, taken = next(jobs), taken + 1
            self._unreported.append(slot := _Slot(job))
            try:  # a file has another identity on each machine
                self._outputs.refuse_input(job.output)
                size += job.source.stat().st_size
                slots.append(slot)
            except (OutputError, OSError) as error:
                slot.outcome = failure(job.source, job.output, error)
        if slots:
            self._submit(slots)
        return taken

    def _submit(self, slots: list[_Slot]) -> None:
        self._folders.update(slot.job.output.parent for slot in slots)
        # In a list, the config is fetched only by a worker that has not seen it.
        task = self._work.remote([self._config], [slot.job for slot in slots])
        self._under_way[task] = slots

    def _collect(self) -> None:
        self._token.touch()  # or after an hour it would pass for abandoned
        tasks = list(self._under_way)
        ray.wait(tasks, timeout=1)
        slots, results = list[_Slot](), list[PendingResult]()
        for task in ray.wait(tasks, num_returns=len(tasks), timeout=0)[0]:
            its_slots = self._under_way.pop(task)
            try:
                its_results, notices = ray.get(task)
            except RayError as error:
                self._after_failure(its_slots, error)
            else:
                slots, results = slots + its_slots, results + its_results
                for notice in notices:
                    self._tell(notice)
        for slot, outcome in zip(slots, self._outputs.finish(results), strict=True):
            slot.outcome = outcome

    def _after_failure(self, slots: list[_Slot], error: RayError) -> None:
        """Ray has given up on a task. If one file kills its worker, only that one fails."""
        if isinstance(error, RayTaskError) and isinstance(error.cause, LowlightError):
            raise error.cause from None
        if len(slots) > 1:
            for slot in slots:
                self._submit([slot])
        else:
            job, died = slots[0].job, f"each worker that took it died ({type(error).__name__})"
            cause = error.cause if isinstance(error, RayTaskError) else PhotoError(died)
            slots[0].outcome = failure(job.source, job.output, cast(Exception, cause))

    def _sweep(self) -> None:
        """Delete what dead or stopped workers have left."""
        for folder in self._folders:
            remove_abandoned(folder, self._run_id)
