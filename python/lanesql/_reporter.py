"""Tells a person how far a statement has come, and what was guessed about a file."""

import logging
import sys


class Reporter:
    def __init__(self, shows_progress: bool | None) -> None:
        self._shows_progress = shows_progress
        self._width = 0

    def show(self, line: str) -> None:
        if self._is_watched():
            print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = len(line)

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0

    def note(self, text: str) -> None:
        logging.getLogger("lanesql").warning("%s", text)

    def _is_watched(self) -> bool:
        if self._shows_progress is not None:
            return self._shows_progress
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
