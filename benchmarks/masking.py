"""What finding secrets costs beside one plain regular expression, and whether it takes ordinary messages for secrets.

.venv/bin/python -m benchmarks.masking DATA

DATA is a folder of JSON Lines files, at any depth, whose `text` fields hold no secret. A find in one fails the run.
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from agents.detection import CARDS, CREDENTIALS, Found, find

# The peer: what one might write to find cards alone, with no check of prefix or check digit.
PLAIN_PATTERN = re.compile(r"\b(?:\d[ -]?){13,19}\b")

MEGABYTE = 1_000_000
BEGIN = "-----BEGIN PRIV" + "ATE KEY-----"

# Each is an opening, and a piece that is repeated after it.
HOSTILE = {
    "digits": ("", "4"),
    "spaced digits": ("", "4 "),
    "groups of four": ("", "4111 "),
    "near cards": ("", "4111 4111 4111 4112 1 "),
    "cards": ("", "4242 "),
    "JWT openings": ("", "eyJ"),
    "JWT headers": ("", "eyJhbGciOiJIUzI1.a"),
    "key prefixes": ("", "sk-"),
    "long words": ("", "secret_access_key_is "),
    "BEGIN lines": ("", BEGIN + "\n"),
    "BEGIN, then spaces": (BEGIN, " "),
    "BEGIN, then escapes": (BEGIN + "A" * 64, "\\n"),
    "schemes": ("@", "://"),
    "URLs with no host": ("@", "://a:b"),
    "a password with no end": ("://a:b", "@"),
    "an open placeholder": ("://a:", "${@"),
}


def find_built_in(text: str) -> list[Found]:
    return find(text, (CARDS, CREDENTIALS))


def read_messages(folder: Path) -> list[str]:
    messages = []
    for path in sorted(folder.rglob("*.jsonl")):
        with path.open(encoding="utf-8") as lines:
            messages += [json.loads(line)["text"] for line in lines]
    return messages


def seconds_each(function: Callable[[str], object], texts: list[str]) -> float:
    """Return the processor time for one text, from the best of three runs."""
    runs = []
    for _ in range(3):
        started = time.process_time()
        for text in texts:
            function(text)
        runs.append(time.process_time() - started)
    return min(runs) / len(texts)


def report_usual(name: str, texts: list[str]) -> None:
    ours = seconds_each(find_built_in, texts)
    peer = seconds_each(PLAIN_PATTERN.findall, texts)
    print(f"{name:<26}{ours * 1000:9.4f} ms, {ours / peer:.1f} times the plain pattern")


def report_hostile(name: str, opening: str, piece: str) -> None:
    tenth = seconds_each(find_built_in, [opening + piece * (MEGABYTE // 10 // len(piece))])
    whole = seconds_each(find_built_in, [opening + piece * (MEGABYTE // len(piece))])
    print(f"{name:<26}{whole * 1000:9.0f} ms, {whole / tenth:.0f} times a tenth of it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    messages = read_messages(folder)
    if not messages:
        parser.error(f"{folder} holds no .jsonl file with messages")

    changed = [message for message in messages if find_built_in(message)]
    print(f"Something was found in {len(changed)} of {len(messages):,} messages.")
    for message in changed:
        print(f"  {message}")

    report_usual("a message", messages)
    report_usual("a message with a card", [f"{message} 4242 4242 4242 4242" for message in messages[:2000]])
    report_usual("a message with a key", [f"{message} ghp_{'a1' * 18}" for message in messages[:2000]])
    report_usual("100 kB of messages", ["\n".join(messages)[:100_000]] * 20)

    print("\nA megabyte of:")
    for name, (opening, piece) in HOSTILE.items():
        report_hostile(name, opening, piece)
    if changed:
        sys.exit(1)


if __name__ == "__main__":
    main()
