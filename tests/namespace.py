"""A network namespace that has only `lo`, for programs that would listen on every interface."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, suppress

from tests.integrations.recipes import DOCS, require


class Namespace(ExitStack):
    """Runs commands inside, and ends them on leaving. An ipc:// path reaches both sides."""

    def __init__(self):
        super().__init__()
        ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin")
        require(ip and shutil.which("unshare") and shutil.which("nsenter"), "unshare or ip")
        is_root = os.geteuid() == 0
        unshare = ["unshare", "--net"] + ["--map-root-user"] * (not is_root)
        script = '"$0" link set lo up && echo up && exec cat'
        holder = self.enter_context(
            subprocess.Popen(
                [*unshare, "sh", "-c", script, ip], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        )
        require(holder.stdout.readline() == b"up\n", "network namespace")
        self.prefix = ["nsenter", f"--target={holder.pid}", "--net"]
        self.prefix += ["--user", "--preserve-credentials"] * (not is_root)

    def run(self, *command, **options):
        """Run a command to its end."""
        options = {"cwd": DOCS.parent, "capture_output": True, "timeout": 280} | options
        return subprocess.run([*self.prefix, *map(str, command)], text=True, **options)

    def start(self, *command, **options):
        """Start a command in a process group of its own, whose id is the process's."""
        options = {"cwd": DOCS.parent, "text": True, "start_new_session": True} | options
        process = self.enter_context(
            subprocess.Popen([*self.prefix, *map(str, command)], **options)
        )

        def end():
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

        self.callback(end)
        return process
