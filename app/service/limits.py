"""What the service accepts, and how it says no. docs/service.md lists the limits."""

from dataclasses import dataclass

from bpsearch.model.errors import InputError


@dataclass(frozen=True)
class Limits:
    upload_mb: int = 200
    queue: int = 20
    rows: int = 10_000
    seconds: int = 3600
    overtime: float = 120
    """Seconds past the limit until a study is stopped. Its own budget leaves out reading, and waits for one trial."""
    reading_seconds: int = 600
    json_mb: int = 10
    settings_characters: int = 100_000

    def check_rows(self, count: int) -> None:
        if count > self.rows:
            raise Refusal(413, f"A prediction takes at most {self.rows:,} rows. Send them in parts.", "rows")


class Refusal(InputError):
    """An input error with an HTTP status of its own, in place of 422."""

    def __init__(self, status: int, message: str, key: str | None = None) -> None:
        super().__init__(message, key)
        self.status = status
