"""One UE's state inside a service: the app's pages, and what makes each task take effect only once."""

import msgspec

from splitbed.apps.pages import OWN_KEY, Change, Pages
from splitbed.control.ownership import Owner

_COUNTS_PAGE = -1


class Answer(msgspec.Struct, array_like=True):
    """What a task's UE is told, and told again if that gets lost."""

    output: bytes
    result: bytes
    recorded_by: Owner
    seq: int


_encode = msgspec.msgpack.Encoder().encode
_decode_answer = msgspec.msgpack.Decoder(Answer).decode


def is_started(pages: Pages) -> bool:
    return bool(pages.get(OWN_KEY, _COUNTS_PAGE))


def started() -> list[Change]:
    return [(OWN_KEY, _COUNTS_PAGE, _encode((0, 0)))]


class UeState:
    """An answer is kept only until the UE says that its task has ended, as in Raft's client sessions."""

    def __init__(self, owner: Owner, pages: Pages) -> None:
        self.owner, self.pages = owner, pages
        counts = msgspec.msgpack.decode(pages.get(OWN_KEY, _COUNTS_PAGE) or started()[0][2])
        self.effects: int = counts[0]
        self.open_from: int = counts[1]
        """The UE's tasks before this one have all ended, so none of them may take effect any more."""

    def answer(self, number: int) -> Answer | None:
        return _decode_answer(saved) if (saved := self.pages.get(OWN_KEY, number)) else None

    def record(self, number: int, answer: Answer, open_from: int) -> list[Change]:
        """Returns what this changed, for the journal."""
        ended = (past for past in range(self.open_from, open_from) if self.pages.get(OWN_KEY, past))
        changes = [(OWN_KEY, past, b"") for past in ended]
        self.effects, self.open_from = self.effects + 1, max(self.open_from, open_from)
        changes.append((OWN_KEY, number, _encode(answer)))
        changes.append((OWN_KEY, _COUNTS_PAGE, _encode((self.effects, self.open_from))))
        self.pages.apply(changes)
        return changes
