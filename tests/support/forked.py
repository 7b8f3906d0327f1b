"""Runs `manage.py` in a fork of a process that has imported the libraries. Those are most of a command's time."""

import ctypes
import multiprocessing
import os
import runpy
import subprocess
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


class Forked:
    """As much of `subprocess.Popen` as the tests use. `streams` are the paths of stdin, stdout and stderr."""

    def __init__(self, argv, streams, cwd, env):
        self._argv = argv
        self._process = _context.Process(target=_main, args=(argv, streams, cwd, env), daemon=True)
        self._process.start()
        self.pid = self._process.pid
        self.terminate = self._process.terminate
        self.kill = self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._argv, timeout)
        return self.poll()


def _main(argv, streams, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), descriptor)
    sys.stdin = os.fdopen(0)
    sys.argv = argv
    code = 0
    try:
        runpy.run_path(argv[0], run_name="__main__")
    except SystemExit as stop:
        code = stop.code or 0
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    ctypes.pythonapi.Py_Exit(code)  # multiprocessing would skip Python's clean-up, which closes the database
