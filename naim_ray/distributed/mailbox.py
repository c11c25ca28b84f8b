"""An actor in a module of its own, so that its process imports neither torch nor Ray Train."""

from typing import Any


class Mailbox:
    """The latest progress, the losses and any final error, on their way from the workers to the driver."""

    def __init__(self) -> None:
        self._mail: dict[str, Any] = {}

    def post(self, **mail: Any) -> None:
        self._mail |= mail

    def add_losses(self, losses: list[Any]) -> None:
        self._mail.setdefault("losses", []).extend(losses)

    def collect(self) -> dict[str, Any]:
        mail, self._mail = self._mail, {}
        return mail
