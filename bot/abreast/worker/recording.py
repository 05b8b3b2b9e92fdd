"""The calls that are checked, and the files that hold all that each of them gave and wrote."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from abreast.worker import tensors
from abreast.worker.interface import Artifact, Context, Loader, Session, Task
from abreast.worker.tensors import Tensor

PUT_BACK = "put-back.tensors"
"""The file of one more call on the first inputs, with the state put back. It is made if the second call differed."""


@dataclass(frozen=True)
class Recorded:
    """One call. It has either a file, which an equal call shares, or the error that it raised."""

    file: str | None = None
    error: str | None = None


def effects(session: Session, given: Sequence[Tensor]) -> list[Tensor]:
    """The last call's outputs, the inputs that it changed, and the model's state."""
    found = list(session.outputs())
    for position, (before, after) in enumerate(zip(given, session.written(), strict=False)):
        if after.data != before.data:
            found.append(as_input(position, replace(before, shape=after.shape, data=after.data)))
    return found + session.state()


def as_input(position: int, tensor: Tensor) -> Tensor:
    return replace(tensor, name=tensor.name or str(position), role="input")


def record(session: Session, inputs: Sequence[Path], out: Path) -> list[Recorded]:
    """The session has just been called on the first inputs. It is called on each of the others in turn."""
    first = effects(session, tensors.load(inputs[0]))
    tensors.save(first, out / tensors.FILE)
    calls = [Recorded(tensors.FILE)]
    for number, file in enumerate(inputs[1:], 2):
        given = tensors.load(file)
        session.feed(given)
        try:
            session.call()
        except Exception as error:  # noqa: BLE001 - It is a fault only if the right call does not raise too.
            traceback.print_exc()
            calls.append(Recorded(error=f"{type(error).__name__}: {str(error)[:500]}"))
            continue
        found = effects(session, given)
        if found == first:
            calls.append(calls[0])
        else:
            calls.append(Recorded(f"call-{number}.tensors"))
            tensors.save(found, out / f"call-{number}.tensors")
    return calls


def record_put_back(session: Session, inputs: Path, out: Path) -> None:
    """A call as timing makes it. If this is like the first, then the model keeps no state that abreast cannot see."""
    given = tensors.load(inputs)
    session.feed(given)
    restore = session.restorer()
    session.feed(given)
    if restore:
        restore()
    session.call()
    tensors.save(effects(session, given), out / PUT_BACK)


@dataclass(frozen=True)
class RecordReference(Task[list[Recorded]]):
    loader: Loader
    inputs: tuple[Artifact, ...]

    def run(self, context: Context) -> list[Recorded]:
        session = self.loader.load(context)
        session.call()
        return record(session, [given.path for given in self.inputs], context.out)
