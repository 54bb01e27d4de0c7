"""A real Dask scheduler and its worker processes, where there is only `lo`."""

import os
import sys
from importlib.util import find_spec

from tests.daemon.rig import STREAMER, until
from tests.integrations.recipes import require
from tests.namespace import Namespace

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster(Namespace):
    """`address` works only inside the namespace: use `streamer`, `run` or `start`.

    Workers have one thread and no nanny, so one that is killed stays dead. `tls` holds Dask's
    flags for the scheduler and the workers. Each process logs to a file in `folder`.
    """

    def __init__(self, folder, workers=2, tls=()):
        require(find_spec("distributed"), "distributed")
        super().__init__()
        self._folder, self._tls, self.workers = folder, list(tls), []
        self.address = f"{'tls' if tls else 'tcp'}://127.0.0.1:8786"
        try:
            self.scheduler = self._dask("scheduler", "scheduler", "--port", 8786)
            for _ in range(workers):
                self.add_worker(wait=False)
            for number in range(workers):
                self._wait_for(number)
        except BaseException:
            self.close()
            raise

    def streamer(self, *arguments, **options):
        """Run a command of ours to its end."""
        return self.run(*STREAMER, *arguments, **options)

    def add_worker(self, wait=True):
        number = len(self.workers)
        options = ["--no-nanny", "--nthreads", 1, "--local-directory", self._folder]
        self.workers.append(self._dask("worker", f"worker-{number}", self.address, *options))
        if wait:
            self._wait_for(number)

    def _wait_for(self, number):
        log = self._folder / f"worker-{number}.log"
        until(lambda: "Registered to" in log.read_text() or self.workers[number].poll())
        assert self.workers[number].poll() is None, log.read_text()

    def _dask(self, role, name, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments]
        with (self._folder / f"{name}.log").open("w") as log:
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
            return self.start(*command, *_LOOPBACK, *self._tls, stderr=log, env=environment)
