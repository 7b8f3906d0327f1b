"""A copy of the hub's data while it is being written. Whatever stops its command, no part of it is left behind."""

import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from routing.files import disk

_PREFIX = ".unfinished-"
_LOCK = "lock"


@contextmanager
def becoming(target: Path) -> Iterator[Path]:
    """Yield an empty file to write. It replaces `target` if the block ends well, and is removed if not.

    A link in the data folder leads to it, for `remove_abandoned` to follow if this process is killed.
    """
    remove_abandoned()
    folder = target.with_name(_PREFIX + secrets.token_hex(4))
    link = Path(settings.HUB_DATA_DIR, f"unfinished-{folder.name.removeprefix(_PREFIX)}")
    with _exiting_on_signals(), ExitStack() as undo:
        undo.callback(_remove, folder, link)
        folder.mkdir(mode=0o700)
        undo.enter_context(FileLock(folder / _LOCK))
        with suppress(OSError):  # a data folder that is full must not prevent a backup
            link.symlink_to(folder)
        copy = folder / f"copy-{target.name[-100:]}"  # the ending may say how to compress it
        copy.touch(mode=0o600)
        yield copy
        disk.sync(copy)
        copy.replace(target)
        disk.sync(target.parent)


def remove_abandoned() -> None:
    for link in Path(settings.HUB_DATA_DIR).glob("unfinished-*"):
        with suppress(OSError):  # its command holds the lock, or it is another user's
            folder = link.readlink()
            if not folder.name.startswith(_PREFIX):
                continue
            if folder.exists():
                with FileLock(folder / _LOCK, blocking=False):
                    pass
            _remove(folder, link)


def _remove(folder: Path, link: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
    with suppress(OSError):
        link.unlink()


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Python's default for these is to die at once, with no cleaning up."""
    with ExitStack() as undo:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if threading.current_thread() is threading.main_thread() and signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                undo.callback(signal.signal, number, signal.SIG_DFL)
        yield
