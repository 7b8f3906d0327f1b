"""Runs `manage.py` in a fork of a process that has imported the libraries. Those are most of a command's time."""

import atexit
import gc
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import threading

from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import connections

# Of a password's hash. Django's own number would make signing in the slowest step of many tests.
ITERATIONS = 1000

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
    signal.signal(signal.SIGINT, signal.default_int_handler)  # tests that run as a background job inherit it ignored
    sys.argv = argv
    PBKDF2PasswordHasher.iterations = ITERATIONS
    code = 0
    try:
        runpy.run_path(argv[0], run_name="__main__")
    except SystemExit as stop:
        code = stop.code or 0
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    _exit(code)


def _exit(code):
    """As Python exits, but without taking every module apart. multiprocessing would leave the database open."""
    threading._shutdown()
    atexit._run_exitfuncs()
    if settings.configured:
        connections.close_all()
    gc.collect()  # the connections of threads that have ended
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
