"""The turn-taking state machine: endpointing, barge-in, and when to prefill and speculate.

It does no I/O. It is told what the VAD and the recogniser found and what the agent is doing, and returns
what to do next.

A pause starts the work (recognise, speculate, synthesise the first clause) but does not end the turn. The
turn is final only when the silence suits the words *and* the reply is ready to sound. Until then the user
can go on at no cost, so the time that the machine needs anyway is also time to be sure.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from boltvoice.voice.dictation import is_unfinished
from boltvoice.voice.endpointing import (
    Ending,
    after_wake_phrase,
    ending,
    is_backchannel,
    is_echo,
    settled_words,
)

# Seconds. The VAD reports silence a little after the sound has ended, which comes on top.
_VAD_LAG = 0.12
_ONSET = 0.09
_PAUSE = 0.03
_SILENCE_AFTER = {
    Ending.ANSWER: 0.2,
    Ending.QUESTION: 0.25,
    Ending.STATEMENT: 0.5,
    Ending.OPEN: 1.2,
    Ending.DANGLING: 1.8,
}
_LONGEST_SILENCE = 2.0
_FALSE_ALARM = 0.4
_LISTEN_EVERY = 0.5
_ECHO_TAIL = 0.5
_AWAKE = 15.0

# The VAD's probability. Speech is harder to enter than to stay in.
_ENTER, _STAY = 0.5, 0.35


class Step(enum.Enum):
    BEGIN = enum.auto()
    """An utterance begins: keep its sound."""
    TAKE_FLOOR = enum.auto()
    """It is meant for the agent. Over a reply, this is a barge-in."""
    PAUSE_PLAYBACK = enum.auto()
    RECOGNISE = enum.auto()
    """Recognise the utterance so far, and answer with `recognised`."""
    CANCEL_SPECULATION = enum.auto()
    DISCARD = enum.auto()
    """The utterance was no turn: forget it, and let a paused reply go on."""


@dataclass(frozen=True, slots=True)
class Prefill:
    """Put the settled part of the utterance into the KV cache."""

    text: str


@dataclass(frozen=True, slots=True)
class Speculate:
    """Start a speculative response to this text, and answer with `reply_ready`."""

    text: str


@dataclass(frozen=True, slots=True)
class EndTurn:
    text: str


Action = Step | Prefill | Speculate | EndTurn


@dataclass(slots=True)
class _Utterance:
    began: float
    voiced_at: float
    over_reply: bool
    """It began while the agent spoke, and has not yet shown itself to be more than noise."""
    may_be_echo: bool
    held: bool = False
    """The talk button is down."""
    released: bool = False
    has_floor: bool = False
    listened_at: float = 0.0
    recognising: float | None = None
    """The `voiced_at` of the sound that the recogniser is working on."""
    recognising_all: bool = False
    text: str | None = None
    """The transcript, while it covers everything that was said."""
    silence_needed: float = 0.0
    reply_ready: bool = False


class TurnTaking:
    def __init__(
        self,
        clock: Callable[[], float],
        *,
        language: str = "en",
        longest_utterance: float = 120.0,
        push_to_talk: bool = False,
        wake_phrase: str | None = None,
        partial_transcripts: bool = True,
    ) -> None:
        self.push_to_talk = push_to_talk
        self.patience = 0.0
        """The least silence that ends a turn."""
        self.partial_transcripts = partial_transcripts
        self._clock = clock
        self._language = language
        self._longest_utterance = longest_utterance
        self._wake_phrase = wake_phrase
        self._utterance: _Utterance | None = None
        self._quiet_at = clock()
        self._replying = False
        self._played = ""
        self._reply_ended_at = self._woken_at = float("-inf")

    @property
    def hearing(self) -> bool:
        return self._utterance is not None

    @property
    def silence(self) -> float:
        """Seconds since the user's last speech, in the utterance that is being heard."""
        return self._clock() - self._utterance.voiced_at if self._utterance else 0.0

    @property
    def asleep(self) -> bool:
        """Whether only the wake phrase can begin a turn."""
        return not self._utterance and self._asleep(self._clock())

    def wake(self) -> None:
        self._woken_at = self._clock()

    def frame(self, probability: float) -> list[Action]:
        """Take the VAD's probability of speech for the next frame."""
        now, utterance = self._clock(), self._utterance
        if utterance is None:
            if probability < _ENTER or self.push_to_talk:
                self._quiet_at = now
            return self._begin() if now - self._quiet_at >= _ONSET else []
        actions: list[Action] = []
        paused = now - utterance.voiced_at > _PAUSE
        if now - utterance.began >= self._longest_utterance:
            utterance.held, utterance.released = False, True
        elif probability >= (_ENTER if paused else _STAY) and not utterance.released:
            if utterance.text is not None:
                actions.append(Step.CANCEL_SPECULATION)
            utterance.voiced_at, utterance.text, utterance.reply_ready = now, None, False
        return actions + self._decide()

    def recognised(self, text: str) -> list[Action]:
        utterance = self._utterance
        if utterance is None:
            return []
        complete = utterance.recognising_all and utterance.recognising == utterance.voiced_at
        utterance.recognising = None
        text = self._meant_for_agent(utterance, text)
        actions: list[Action] = []
        if text and not utterance.has_floor:
            utterance.has_floor, utterance.over_reply = True, False
            actions.append(Step.TAKE_FLOOR)
        if complete:
            utterance.text, utterance.silence_needed = text, self._silence_after(text)
        if text and complete:
            actions.append(Speculate(text))
        elif (
            settled := settled_words(text)
        ) and self.silence <= _PAUSE:  # In a pause, the last pass comes first.
            actions.append(Prefill(settled))
        return actions + self._decide()

    def reply_ready(self) -> list[Action]:
        """The speculation could sound now, or needs a tool, which must wait for the end of the turn."""
        if self._utterance and self._utterance.text:
            self._utterance.reply_ready = True
        return self._decide()

    def press(self) -> list[Action]:
        """The talk button went down."""
        actions = [] if self._utterance else self._begin()
        assert self._utterance is not None
        self._utterance.held, self._utterance.released = True, False
        if not self._utterance.has_floor:
            self._utterance.has_floor, self._utterance.over_reply = True, False
            actions.append(Step.TAKE_FLOOR)
        self._utterance.may_be_echo = False
        self._woken_at = self._clock()
        return actions

    def release(self) -> list[Action]:
        """The talk button came up, or the sound ran out: the utterance is over."""
        if self._utterance:
            self._utterance.held, self._utterance.released = False, True
        return self._decide()

    def abandon(self) -> list[Action]:
        """The sound so far was taken back: it is no turn."""
        return [Step.CANCEL_SPECULATION, *self._end(Step.DISCARD)] if self._utterance else []

    def agent_replying(self, played: str) -> None:
        """The agent has a reply under way, of which this much has begun to sound."""
        self._replying, self._played = True, played

    def agent_done(self) -> None:
        if self._replying:
            self._replying = False
            self._reply_ended_at = self._woken_at = self._clock()

    def _begin(self) -> list[Action]:
        now = self._clock()
        echo = self._replying or now - self._reply_ended_at < _ECHO_TAIL
        self._utterance = utterance = _Utterance(now, now, self._replying, echo, listened_at=now)
        if self._replying:
            return [Step.BEGIN, Step.PAUSE_PLAYBACK]
        if echo or self._asleep(now):
            return [Step.BEGIN]
        utterance.has_floor = True
        return [Step.BEGIN, Step.TAKE_FLOOR]

    def _decide(self) -> list[Action]:
        now, utterance = self._clock(), self._utterance
        if utterance is None:
            return []
        silence = now - utterance.voiced_at
        if utterance.text is None:
            return self._listen(utterance, paused=silence > _PAUSE or utterance.released)
        if utterance.held:
            return []
        if not utterance.text:
            return self._end(Step.DISCARD) if utterance.released or silence >= _FALSE_ALARM else []
        long_enough = silence >= utterance.silence_needed
        if utterance.released or (long_enough and (utterance.reply_ready or silence >= _LONGEST_SILENCE)):
            return self._end(EndTurn(utterance.text))
        return []

    def _silence_after(self, text: str) -> float:
        kind = ending(text, self._language)
        if kind is not Ending.ANSWER and is_unfinished(text, self._played, self._language):
            kind = Ending.DANGLING
        return max(_SILENCE_AFTER[kind], self.patience - _VAD_LAG)

    def _listen(self, utterance: _Utterance, *, paused: bool) -> list[Action]:
        now = self._clock()
        # Each pass covers the whole utterance, so in a long one they come less often.
        due = now - utterance.listened_at >= max(_LISTEN_EVERY, (now - utterance.began) / 8)
        if utterance.recognising is None and (
            paused or (due and (self.partial_transcripts or utterance.over_reply))
        ):
            utterance.recognising, utterance.recognising_all = utterance.voiced_at, paused
            utterance.listened_at = now
            return [Step.RECOGNISE]
        return []

    def _meant_for_agent(self, utterance: _Utterance, text: str) -> str:
        if not utterance.has_floor:
            # The reply paused when this began, so an echo is brief. An answer that repeats its words is not.
            brief = utterance.voiced_at - utterance.began < _ECHO_TAIL
            if utterance.may_be_echo and brief and is_echo(text, self._played):
                return ""
            asked = self._played.rstrip().endswith("?")
            if utterance.over_reply and is_backchannel(text, self._language, after_question=asked):
                return ""
        if self._wake_phrase and (rest := after_wake_phrase(text, self._wake_phrase)) is not None:
            self._woken_at = self._clock()
            return rest
        return "" if self._asleep(utterance.began) else text

    def _asleep(self, at: float) -> bool:
        return bool(self._wake_phrase) and not self._replying and at - self._woken_at > _AWAKE

    def _end(self, action: Action) -> list[Action]:
        self._utterance, self._quiet_at = None, self._clock()
        return [action]
