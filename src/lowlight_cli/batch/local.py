"""Runs a batch on this machine: threads that each take one file."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from lowlight_cli.batch.jobs import Job, Options, Outcome
from lowlight_cli.batch.loading import LazyEnhancer
from lowlight_cli.batch.origins import Origins
from lowlight_cli.batch.outputs import Outputs
from lowlight_cli.batch.plan import Plan
from lowlight_cli.batch.worker import OnFrames, Worker
from lowlight_cli.cores import shared_cores

MOST_FILES = 32  # that are worked on at once


class LocalBatch:
    def __init__(
        self,
        plan: Plan,
        enhancer: LazyEnhancer,
        options: Options,
        on_frames: OnFrames = lambda *_: None,
    ) -> None:
        self._plan, self._enhancer = plan, enhancer
        self._outputs, origins = (
            Outputs(options.overwrite, plan.is_input),
            Origins(enhancer.settings),
        )
        self._worker = Worker(
            enhancer.get, origins, options, self._outputs, on_frames, enhancer.start_loading
        )
        self._under_way: set[Future[Outcome]] = set()

    def run(self) -> Generator[Outcome]:
        """Each job's outcome, in the plan's order. One file's failure does not stop the rest."""
        jobs, unreported = iter(self._plan), deque[Future[Outcome]]()
        files = min(shared_cores().count, MOST_FILES)
        # Twice as many threads as may compute, so that no core waits for the disk.
        pool = ThreadPoolExecutor(2 * files, "lowlight-file")
        try:
            while True:
                for job in islice(jobs, 3 * files - len(self._under_way)):
                    unreported.append(pool.submit(self._attempt, job))
                    self._under_way.add(unreported[-1])
                if not unreported:
                    return self._enhancer.wait()
                self._under_way = wait(self._under_way, return_when=FIRST_COMPLETED).not_done
                self._enhancer.raise_if_failed()  # that ends the run, and not one file
                while unreported and unreported[0].done():
                    yield unreported.popleft().result()
        finally:
            self._worker.stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def stop(self, patience: float) -> bool:
        """Begin no more writes. False if some worker is still busy after that many seconds."""
        self._worker.stopped.set()
        return not wait([job for job in self._under_way if not job.cancel()], patience).not_done

    def _attempt(self, job: Job) -> Outcome:
        return self._outputs.finish([self._worker.attempt(job)])[0]
