"""Telling what `lowlight enhance` does: each file as it comes, the summary, and the report."""

import os
import sys
import time
from collections import Counter
from pathlib import Path

from lowlight_cli.batch.jobs import Options, Outcome
from lowlight_cli.batch.reasons import REASONS
from lowlight_cli.cli.console import results, show, show_json, tell
from lowlight_cli.errors import OutputError
from lowlight_cli.store.disk import atomic_write, require_replaceable


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def passed_over_in_words(counts: Counter[str]) -> str:
    listed = ", ".join(_counted(count, kind) for kind, count in counts.most_common())
    hints = {"subfolder": "-r enters subfolders", "video": "--videos takes videos"}
    advice = ", ".join(hint for kind, hint in hints.items() if counts[kind])
    return f"passed over {listed}" + (f" ({advice})" if advice else "")


def _require_writable(page: Path) -> None:
    from lowlight_cli.pages import signature

    require_replaceable(page, signature("enhance"), "report of enhance")
    folder = next(parent for parent in page.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OutputError(f"cannot write {page}; choose another place for --report")


class OutcomeLog:
    def __init__(self, options: Options, as_json: bool, quiet: bool, page: Path | None) -> None:
        self._options, self._as_json, self._quiet, self._page = options, as_json, quiet, page
        self._start, self._stdout = time.perf_counter(), sys.stdout
        self._dropped, self._reasons = Counter[str](), Counter[str]()
        self._folders: set[Path] = set()
        self._told: set[str] = set()
        self._for_page: list[Outcome] = []
        self.counts = Counter[str]()
        self.has_bar = not (quiet or ((options.dry_run or as_json) and results.is_terminal))
        if page:
            _require_writable(page)

    def notice(self, message: str) -> None:
        if not self._quiet and message not in self._told:
            self._told.add(message)
            tell(message, style="yellow")

    def add(self, outcome: Outcome) -> None:
        why = outcome.left_alone if outcome.status == "ok" else None
        self.counts["unchanged" if why else outcome.status] += 1
        self.counts["earlier model"] += outcome.earlier_model
        self._reasons.update([why] if why else [])
        self._dropped.update(outcome.dropped)
        if self._page:
            self._for_page.append(outcome)
        if outcome.error:
            tell(f"error: {outcome.error}", style="red")
        elif outcome.output:
            self._folders.add(outcome.output.parent)
        if self._as_json:
            is_known = outcome.status == "skipped" or not (outcome.error or self._options.dry_run)
            show_json(
                {
                    "input": outcome.source,
                    "output": outcome.output,
                    "status": outcome.status,
                    "changed": not outcome.left_alone if is_known else None,
                    "error": outcome.error,
                    "seconds": round(outcome.seconds, 3),
                },
                self._stdout,
            )
        elif self._options.dry_run and not self._quiet and not outcome.error:
            done = " (already done)" if outcome.status == "skipped" else ""
            show(
                f"{outcome.source} -> {outcome.output}{done}"
                if outcome.output
                else f"{outcome.source} needs nothing"
            )

    def finish(self, passed_over: Counter[str]) -> None:
        if not self._quiet:
            tell("; ".join(self._summary(passed_over)))
        if self._page:
            from lowlight_cli.batch.report import as_html

            text = as_html(self._for_page, self._page.parent)
            # It holds copies of the photos, so it is no more readable than the most private.
            sources = (it.source for it in self._for_page if it.review and it.source.exists())
            private = any(not source.stat().st_mode & 0o004 for source in sources)
            _require_writable(self._page)
            with atomic_write(self._page, private=private) as file:
                file.write(text.encode(errors="backslashreplace"))
            if not self._quiet:
                tell(f"Wrote {self._page}")

    def _tally(self) -> str:
        if_needed = "if they need it" if self._options.skip_unchanged else "or copy"
        wording = {
            "ok": f"to enhance {if_needed}" if self._options.dry_run else "enhanced",
            "unchanged": "needed nothing",
            "skipped": "skipped (already done)",
            "failed": "failed",
        }
        done = [f"{self.counts[k]:,} {words}" for k, words in wording.items() if self.counts[k]]
        return ", ".join(done) or "nothing done"

    def _summary(self, passed_over: Counter[str]) -> list[str]:
        parts = [f"{self._tally()} in {time.perf_counter() - self._start:.1f} s"]
        if self._folders:
            several = len(self._folders) > 1
            others = f" and {_counted(len(self._folders) - 1, 'other folder')}" if several else ""
            place = f"{min(self._folders, key=lambda it: (len(it.parts), it))}{others}"
            parts[0] += f" -> {place}"
        if self._reasons and not self.counts["ok"]:
            for why, count in self._reasons.most_common():
                parts.append(f"{count:,} left alone: {REASONS[why]}")
            if set(self._reasons) != {"off"}:
                parts.append("--force treats such files too")
        if earlier := self.counts["earlier model"]:
            parts.append(f"{earlier:,} from an earlier model or sidecar (--overwrite redoes those)")
        if passed_over:
            parts.append(passed_over_in_words(passed_over))
        if self._dropped:
            losses = (f"{what} from {count:,}" for what, count in sorted(self._dropped.items()))
            parts.append(f"dropped {', '.join(losses)}")
        return parts
