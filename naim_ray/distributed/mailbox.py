"""The actor that carries messages from the workers to the driver. Its process imports neither torch nor Train."""

from typing import Any


class Mailbox:
    """A store for the latest progress, the losses and any final error, until the driver collects them."""

    def __init__(self) -> None:
        self._mail: dict[str, Any] = {}

    def post(self, **mail: Any) -> None:
        self._mail |= mail

    def add_losses(self, losses: list[Any]) -> None:
        self._mail.setdefault("losses", []).extend(losses)

    def collect(self) -> dict[str, Any]:
        mail, self._mail = self._mail, {}
        return mail
