"""A progress bar on standard error. A log gets a line every ten seconds instead."""

import shutil
import sys
import time

BAR_WIDTH = 24


class Progress:
    def __init__(self, total: int, unit: str) -> None:
        self.total = total
        self.unit = unit
        self.done = 0
        self._is_terminal = sys.stderr.isatty()
        self._started = self._shown = time.monotonic()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            print(file=sys.stderr)

    def advance(self, amount: int) -> None:
        self.done += amount
        now = time.monotonic()
        if self.done >= self.total:
            self._show("sent, waiting for akin")
        elif now - self._shown >= (0.1 if self._is_terminal else 10):
            self._shown = now
            left = (now - self._started) * (self.total - self.done) / max(self.done, 1)
            self._show(f"{left:,.0f} s left")

    def _show(self, state: str) -> None:
        share = min(self.done / max(self.total, 1), 1)
        bar = "#" * int(share * BAR_WIDTH)
        line = f"[{bar:.<{BAR_WIDTH}}] {int(100 * share)}% of {self.total:,} {self.unit}, {state}"
        if self._is_terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]}\x1b[K", end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr)
