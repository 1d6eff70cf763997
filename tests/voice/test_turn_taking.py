"""The state machine on a virtual clock, with a recogniser and a model that take set times."""

import pytest

from boltvoice.voice.turn_taking import EndTurn, Prefill, Speculate, Step, TurnTaking

FRAME = 0.032


class Room:
    def __init__(self, *, recognition=0.15, speculating=0.1, **options):
        self.now = 0.0
        self.machine = TurnTaking(lambda: self.now, **options)
        self.log = []
        self.words = ""
        self._delays = (recognition, speculating)
        self._due = []

    def say(self, words, seconds=1.0):
        self.words = f"{self.words} {words}".strip()
        self._pass(seconds, 0.9)
        self.stopped_at = self.now

    def wait(self, seconds):
        self._pass(seconds, 0.01)

    def times(self, wanted):
        return [time for time, action in self.log if action == wanted]

    @property
    def turns(self):
        return [action.text for _, action in self.log if isinstance(action, EndTurn)]

    def do(self, actions):
        for action in actions:
            self.log.append((self.now, action))
            if action is Step.RECOGNISE:
                self._due = [
                    (self.now + self._delays[0], lambda text=self.words: self.machine.recognised(text))
                ]
            elif isinstance(action, Speculate):
                self._due = [(self.now + self._delays[1], self.machine.reply_ready)]
            elif action is Step.CANCEL_SPECULATION:
                self._due = []
            elif isinstance(action, EndTurn) or action is Step.DISCARD:
                self.words = ""

    def _pass(self, seconds, probability):
        for _ in range(round(seconds / FRAME)):
            self.now += FRAME
            self.do(self.machine.frame(probability))
            if self._due and self._due[0][0] <= self.now:
                self.do(self._due.pop()[1]())


def test_hesitation_in_mid_sentence_is_one_turn():
    room = Room()
    room.say("I need a screen for the, um")
    room.wait(1.4)
    room.say("iPhone 17.")
    room.wait(2)
    assert room.turns == ["I need a screen for the, um iPhone 17."]
    assert room.times(Step.CANCEL_SPECULATION)


def test_number_in_groups_is_one_turn_once_the_agent_has_asked_for_it():
    room = Room()
    room.machine.agent_replying("Thanks. What is your phone number?")
    room.machine.agent_done()
    for group in ("415.", "555.", "0132."):
        room.say(group)
        room.wait(1.2)
    assert room.times(EndTurn("415. 555. 0132.")) == [pytest.approx(room.stopped_at + 0.5, abs=0.1)]


@pytest.mark.parametrize("patience", [1, 3])
def test_patience_is_the_least_silence_that_ends_a_turn(patience):
    room = Room()
    room.machine.patience = patience
    room.say("Are you open?")
    room.wait(4)
    assert room.times(EndTurn("Are you open?")) == [
        pytest.approx(room.stopped_at + patience - 0.12, abs=0.05)
    ]


def test_short_no_is_a_turn_and_a_quick_one():
    room = Room()
    room.say("No.", 0.2)
    room.wait(1)
    assert room.times(EndTurn("No.")) == [pytest.approx(room.stopped_at + 0.38, abs=0.1)]


def test_turn_stays_open_while_the_reply_is_not_ready_but_not_for_ever():
    room = Room(speculating=60)
    room.say("Are you open?")
    room.wait(1.2)
    room.say("On Sunday?")
    room.wait(2.1)
    assert room.turns == ["Are you open? On Sunday?"]


def test_settled_words_are_prefilled_while_the_user_speaks():
    room = Room()
    room.say("Have you got a scream.", 1.5)
    assert room.times(Prefill("Have you got a")) and not room.turns


def test_transcript_of_an_earlier_pause_does_not_end_the_turn():
    room = Room(recognition=1.5)
    room.say("Yes.", 0.3)
    room.wait(0.2)
    room.say("On Monday.", 0.4)
    room.wait(4)
    assert room.turns == ["Yes. On Monday."]


def test_noise_is_no_turn():
    room = Room()
    room.say("", 0.3)
    room.wait(3)
    assert not room.turns and not room.machine.hearing


@pytest.mark.parametrize("sound", ["Mm-hm.", "Uh-huh", "Yeah.", "Okay.", "", "two screens in stock"])
def test_backchannel_cough_and_echo_pause_the_reply_and_let_it_go_on(sound):
    room = Room()
    room.machine.agent_replying("Yes, we have two screens in stock.")
    room.say(sound, 0.4)
    room.wait(1)
    assert room.times(Step.PAUSE_PLAYBACK) and room.times(Step.DISCARD)
    assert not room.times(Step.TAKE_FLOOR) and not room.turns


@pytest.mark.parametrize(("played", "words"), [("We have two.", "No."), ("Shall I book it?", "Yes.")])
def test_real_words_over_a_reply_end_it(played, words):
    room = Room()
    room.machine.agent_replying(played)
    room.say(words, 0.3)
    room.wait(1)
    assert room.times(Step.PAUSE_PLAYBACK)[0] < 0.15 and room.times(Step.TAKE_FLOOR) and room.turns == [words]


def test_answer_that_repeats_the_agents_words_is_no_echo():
    room = Room()
    room.machine.agent_replying("Monday at ten or Tuesday at two?")
    room.say("Tuesday at two.", 1.0)
    room.wait(2)
    assert room.turns == ["Tuesday at two."]


def test_wake_phrase_opens_a_conversation_that_later_lapses():
    room = Room(wake_phrase="hey Bolt")
    for words, pause in [
        ("Pass the salt.", 2),
        ("Hey, bold! Are you open?", 2),
        ("Until when?", 20),
        ("Fine.", 2),
    ]:
        room.say(words)
        room.wait(pause)
    assert room.turns == ["Are you open?", "Until when?"]


def test_push_to_talk_hears_only_while_the_button_is_down():
    room = Room(push_to_talk=True)
    room.say("")
    assert not room.log
    room.do(room.machine.press())
    room.say("Are you open?")
    room.wait(5)
    assert not room.turns
    room.do(room.machine.release())
    assert room.turns == ["Are you open?"]


def test_endless_speech_is_cut_at_the_limit():
    room = Room(longest_utterance=5)
    room.say("and on", 6)
    assert room.turns == ["and on"]
