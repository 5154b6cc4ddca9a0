"""Making a conversation fit the model's window, at the least cost to the work in hand.

The work in hand is what the model is about to act on: a new question, or its last calls and their results.
All before it is old. Room is made by shortening old results, then by summarising old messages, and only
then by cutting the work in hand.

Changes are made to a `Draft`, which does no I/O. When our own count says that the window is full, the
caller logs the draft at once. When a provider has refused a request, we cannot be sure why, so the caller
sends one draft after another and logs only the one that is accepted.
"""

from collections.abc import Callable, Iterator, Sequence
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import replace

from dsh_ask.core.messages import BYTES_PER_TOKEN, Message, Source, Text, tokens_in, user_message
from dsh_ask.core.text import clip_middle
from dsh_ask.session.history import History, Item

# The share of a conversation that a summary leaves as it is. A smaller one is not worth summarising.
_KEPT = 0.16
_LONG_RESULT = 8192
_SHORTENED_RESULT = 5120
# Characters. Nothing in hand is cut to less.
_SHORTEST_CUT = 300
_MOST_HALVINGS = 8

_CUT_NOTE = "\n[Cut to fit the context window.]"
_ORPHAN_NOTE = "\n[Earlier results that this points to have since been cut. Use recall for those lines.]"
_DROPPED = "Earlier messages were dropped to make room."
_LEFT_OUT = "Some messages were left out here, because the provider refused them."


class Slot(Item):
    """A message of a draft. If it is changed, `originals` are the logged items that it stands for."""

    originals: Sequence[Item] = ()


class Pinned(Struct):
    """What must outlive the messages that held it."""

    # The user's messages since the question began.
    requests: Sequence[Message] = ()
    # What plugins want the model to know at this step.
    contexts: Sequence[Message] = ()


class Draft:
    """The conversation as it would be after some changes. Each method returns whether it made any."""

    def __init__(self, history: History, window: int, pinned: Pinned) -> None:
        self.slots = [Slot(item.seq, item.message) for item in history.items]
        # The catalog keys of what the user should be told if these changes are kept.
        self.notices: list[str] = []
        self._window = window
        self._pinned = pinned
        self._in_hand = _count_in_hand(history)

    @property
    def tokens(self) -> int:
        return _tokens(self.slots)

    @property
    def tokens_in_hand(self) -> int:
        return _tokens(self.slots[self._old_end :])

    @property
    def missing_contexts(self) -> list[Message]:
        """Those that went with the messages that were replaced."""
        kinds = {slot.message.source.kind for slot in self.slots}
        return [context for context in self._pinned.contexts if context.source.kind not in kinds]

    def shorten_old_results(self) -> bool:
        old = [slot for slot in self.slots[: self._old_end] if slot.message.role == "tool"]
        long = [slot for slot in old if len(slot.message.text) > _LONG_RESULT]
        for slot in long:
            _rewrite(slot, clip_middle(slot.message.text, _SHORTENED_RESULT))
        self._warn_of_loss(long)
        return bool(long)

    def summarise_old(self, summarise: Callable[[Sequence[Item]], str]) -> bool:
        """`summarise` returns notes on the start of the conversation, or nothing if it cannot."""
        kept_tokens = _KEPT * min(self._window, self.tokens)
        end = self._start_of_recent(kept_tokens)
        old = self.slots[1:end]
        if not _holds_a_turn(old) or _tokens(self.slots[1 : self._old_end]) <= kept_tokens:
            return False
        notes = summarise(self.slots[:end])
        if not notes:
            return self._replace_old(end, _DROPPED, "agent.dropped")
        if len(notes.encode()) > _tokens(old) * BYTES_PER_TOKEN:
            return False
        return self._replace_old(end, f"Notes on the conversation so far:\n{notes}", "agent.summarised")

    def cut_in_hand(self, tokens: float) -> bool:
        """Bring the work in hand down to about `tokens`. Short messages stay whole; long ones share alike."""
        in_hand = self.slots[self._old_end :]
        fixed_kinds = {"model", *(context.source.kind for context in self._pinned.contexts)}
        cuttable = [slot for slot in in_hand if slot.message.source.kind not in fixed_kinds]
        room = tokens - _tokens(in_hand) + _tokens(cuttable)
        has_cut = False
        for done, slot in enumerate(sorted(cuttable, key=lambda slot: _tokens([slot]))):
            share, text = room / (len(cuttable) - done), slot.message.text
            length = max(int(len(text) * share / max(_tokens([slot]), 1)), _SHORTEST_CUT)
            if len(shorter := clip_middle(text.removesuffix(_CUT_NOTE), length) + _CUT_NOTE) < len(text):
                _rewrite(slot, shorter)
                has_cut = True
            room -= _tokens([slot])
        if has_cut and "agent.cut" not in self.notices:
            self.notices.append("agent.cut")
        return has_cut

    def drop_old(self) -> bool:
        end = self._old_end
        return _holds_a_turn(self.slots[1:end]) and self._replace_old(end, _DROPPED, "agent.dropped")

    def leave_out_refused(self) -> bool:
        """Leave out what an earlier turn added after the last request that the provider accepted."""
        start = 1
        for index, slot in enumerate(self.slots[: self._old_end]):
            if slot.message.role == "assistant":
                start = index if slot.message.calls else index + 1  # Calls must go with their results.
        if start >= self._old_end:
            return False
        self._replace(start, self._old_end, _LEFT_OUT, "agent.left_out")
        return True

    def ever_smaller(self, summarise: Callable[[Sequence[Item]], str]) -> Iterator[None]:
        """Yield after each change, for a provider whose real window we do not know."""
        if self.shorten_old_results():
            yield
        if self.summarise_old(summarise):
            yield
        for _ in range(_MOST_HALVINGS):
            is_worth_cutting = self.tokens_in_hand > _KEPT * self.tokens
            if not (is_worth_cutting and self.cut_in_hand(min(self.tokens_in_hand, self._window) / 2)):
                break
            yield
        if self.drop_old():
            yield

    @property
    def _old_end(self) -> int:
        return len(self.slots) - self._in_hand

    def _start_of_recent(self, kept_tokens: float) -> int:
        """Where the part that a summary keeps starts: never between a call and its result."""
        start, size = self._old_end, self.tokens_in_hand
        for index in range(self._old_end - 1, 0, -1):
            size += _tokens([self.slots[index]])
            if size > kept_tokens:
                break
            if self.slots[index].message.source.kind in ("user", "model"):
                start = index
        return start

    def _replace_old(self, end: int, text: str, notice: str) -> bool:
        kept = {item.message.id for slot in self.slots[end:] for item in _originals_of(slot)}
        if requests := [request.text for request in self._pinned.requests if request.id not in kept]:
            latest = clip_middle("\n\n".join(requests), min(self._window, self.tokens) // 2)
            text += f"\n\nThe user's latest request:\n{latest}"
        self._replace(1, end, text, notice)  # The first message is the system prompt, which stays.
        return True

    def _replace(self, start: int, end: int, text: str, notice: str) -> None:
        originals = [item for slot in self.slots[start:end] for item in _originals_of(slot)]
        self.slots[start:end] = [Slot(originals[0].seq, _checkpoint(text), originals)]
        self.notices.append(notice)
        self._warn_of_loss(originals)

    def _warn_of_loss(self, lost: Sequence[Item]) -> None:
        """Mark the results that point to these. One that is still unread thereby counts as cut."""
        calls = {item.message.tool_call_id for item in lost}
        for slot in self.slots:
            details, text = slot.message.source.details, slot.message.text
            if details and calls.intersection(details.points_to) and _ORPHAN_NOTE not in text:
                _rewrite(slot, text + _ORPHAN_NOTE)


def _count_in_hand(history: History) -> int:
    """The messages that this turn has added since the last reply, and that reply if they answer its calls."""
    turn_start = history.latest["turn/start"].seq
    count = 0
    for item in reversed(history.items[1:]):
        if item.message.role == "assistant":
            answers_it = count > 0 and history.items[-count].message.role == "tool"
            return count + 1 if answers_it else count
        # Results that an earlier turn left unread are old, all of them together.
        if item.seq < turn_start or (item.message.role == "tool" and history.step <= 1):
            break
        count += 1
    return count


def _rewrite(slot: Slot, text: str) -> None:
    slot.originals = _originals_of(slot)
    is_result = slot.message.role == "tool"
    slot.message = replace(slot.message, content=[Text(text)]) if is_result else _checkpoint(text)


def _originals_of(slot: Slot) -> Sequence[Item]:
    return slot.originals or [Item(slot.seq, slot.message)]


def _checkpoint(text: str) -> Message:
    return user_message(text, Source("compact-checkpoint", compaction_id=str(uuid4())))


def _holds_a_turn(slots: Sequence[Slot]) -> bool:
    return any(slot.message.source.kind in ("user", "model", "compact-checkpoint") for slot in slots)


def _tokens(slots: Sequence[Slot]) -> int:
    return tokens_in(slot.message for slot in slots)
