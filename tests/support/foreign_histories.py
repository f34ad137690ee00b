"""Seeded conversations in each format, full of fields and blocks that ClawVM cannot know."""

import random
from itertools import count

from .dialects import DIALECTS
from .histories import assistant, call, image, result, system, text, user, words

HABITS = ("system text", "later system", "tools", "parts", "interrupts", "asks twice")


class Caller:
    """Writes a history. Each has only some of the habits, and so lacks some shapes."""

    def __init__(self, format, seed):
        self.format, self.chance, self._numbers = format, random.Random(seed), count()
        odds = (0.7, 0.3, 0.8, 0.7, 0.2, 0.2)
        self.habits = {h for h, p in zip(HABITS, odds, strict=True) if self.chance.random() < p}
        self.images = []

    def does(self, habit, odds=0.3):
        return habit in self.habits and self.chance.random() < odds

    def opening(self):
        """The system text that goes beside the messages, and the first messages."""
        rules = [system()] if "system text" in self.habits else []
        if self.format == "openai":
            return None, rules + self.ask()
        return (rules[0]["content"] if rules else None), self.ask()

    def step(self):
        """A reply, and all that follows it before the next."""
        if not self.does("tools", 0.6):
            return self.reply() + self.ask()
        ids = [f"call_{next(self._numbers)}" for _ in range(self.chance.choice((1, 1, 2, 3)))]
        messages = self.reply(*(call(each, body=self._words(2, 2, 300)) for each in ids))
        results = self._write(*(result(each, self._words(5, 200, 600, 3_000)) for each in ids))
        blocks = self.format == "anthropic"
        for each in [b for m in results for b in m["content"]] if blocks else results:
            self._mark(each, "output" if self.format == "responses" else "content")
        return messages + results + (self.ask() if self.does("interrupts") else [])

    def ask(self):
        content = self._words(5, 5, 60, 250)
        if self.does("parts", 0.4):
            self.images.append(image(next(self._numbers)))
            content = [text(content), self.images[-1]]
        messages = [self._mark(*self._write(user(content)))]
        if self.does("asks twice"):
            return messages + self.ask()
        if self.does("later system"):
            messages += self._write(system(f"Setting {next(self._numbers)} is on."))
        return messages

    def reply(self, *calls):
        silent = calls and self.chance.random() < 0.5
        items = self._write(assistant(None if silent else self._words(5, 150, 700), *calls))
        for item in items:
            self._mark(item)
        if self.format == "responses" and self.does("parts"):
            items.insert(0, self._block())
        if self.format == "openai":
            items[0]["reasoning_content"] = self.chance.choice(("", self._words(10, 300)))
            for each in calls:
                each["extra_content"] = self._value()
        if self.format == "anthropic" and calls:
            items[0]["content"][-1]["x_call"] = self._value()
        return items

    def _write(self, *messages):
        return DIALECTS[self.format].write(messages)

    def _words(self, *sizes):
        return words(self.chance.choice(sizes), next(self._numbers))

    def _value(self):
        return {"serial": next(self._numbers), "data": self.chance.choice((None, [], 1.5, "é"))}

    def _block(self):
        return {"type": "x_block", "payload": self._words(3, 3, 80), **self._value()}

    def _mark(self, message, key="content"):
        """Add an unknown field, and sometimes an unknown block."""
        message["x_field"] = self._value()
        if message.get(key) and self.does("parts"):
            if isinstance(message[key], str):
                kind = "input_text" if self.format == "responses" else "text"
                message[key] = [{"type": kind, "text": message[key]}]
            message[key].insert(self.chance.randrange(2), self._block())
        return message
