"""What `pyml forecast` and `pyml detect` share: a table in time goes in, and CSV comes out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyml_array import InputError
from pyml_array.files import replacing
from pyml_data import table_report
from pyml_easy.cli._csv import csv_text, print_csv
from pyml_easy.cli._files import check_output, read, summary
from pyml_easy.cli._options import Reading
from pyml_easy.cli._terminal import show, show_json, tell

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class SeriesRun:
    """One run's files and options, and the notes that it has made."""

    file: Path
    reading: Reading
    time: str | None
    no_time: bool
    output: Path | None
    as_json: bool
    notes: list[str] = field(default_factory=list)

    def read(self) -> "pd.DataFrame":
        if self.no_time and self.time is not None:
            raise InputError("--time and --no-time contradict each other")
        check_output(self.output, self.file)
        frame = read(self.file, self.reading, every_row=True)
        tell(summary(self.file, frame))
        return frame

    def times(self, frame: "pd.DataFrame") -> "pd.Series | None":
        from pyml_easy._forecasting.times import times_of

        return None if self.no_time else times_of(frame, self.time, self.say)

    def offsets(self, frame: "pd.DataFrame", times: "pd.Series | None") -> "pd.Series | None":
        """Return the offsets of `times`, if the file has any. The reader keeps only UTC."""
        from pyml_easy._forecasting.times import utc_offsets

        if times is None or not table_report(frame).formats.get(str(times.name), {}).get("utc"):
            return None
        as_text = {times.name: {"type": "text"}}
        written = read(self.file, self.reading, every_row=True, formats=as_text)
        return utc_offsets(written[times.name].reindex(times.index))

    def say(self, note: str) -> None:
        self.notes.append(note)
        tell(note)

    def finish(
        self, columns: dict[str, list[Any]], amount: str, report: str, facts: dict[str, Any]
    ) -> None:
        """Standard output gets the `facts` if asked for, else the CSV, else the report."""
        if self.output is not None:
            with replacing(self.output) as stream:
                stream.write(csv_text(columns).encode())
            tell(f"Wrote {amount} to {self.output}.")
        if self.as_json:
            show_json(facts | {"notes": self.notes})
        elif self.output is None:
            print_csv(csv_text(columns))
            tell(report)
        else:
            show(report)
