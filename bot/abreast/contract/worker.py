"""What the contract runs in a side's Python."""

from dataclasses import dataclass

from abreast.worker import Context, Loader, Session, Tensor

_CALLS = 3


@dataclass(frozen=True)
class AfterTiming(Loader):
    """An engine's session, as it is before a later call of a timing."""

    loader: Loader

    def load(self, context: Context) -> Session:
        session = self.loader.load(context)
        restore = session.restorer() or _do_nothing
        for _ in range(_CALLS):
            restore()
            session.call()
        restore()
        return session


@dataclass(frozen=True)
class AfterFeeding(Loader):
    """An engine's session that has been called, and then given other inputs."""

    loader: Loader
    inputs: tuple[Tensor, ...]

    def load(self, context: Context) -> Session:
        session = self.loader.load(context)
        session.call()
        session.feed(self.inputs)
        return session


def _do_nothing() -> None:
    pass
