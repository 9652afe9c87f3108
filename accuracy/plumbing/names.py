"""Ordinary names, some of which hold words that the linter knows."""

import random
from dataclasses import dataclass, field

VERBS = [
    "build",
    "check",
    "draft",
    "grade",
    "handle",
    "label",
    "prepare",
    "process",
    "render",
    "resolve",
    "score",
    "transform",
    "validate",
]
NOUNS = [
    "answer",
    "catalog",
    "config",
    "health_record",
    "invoice",
    "log_entry",
    "poll_result",
    "provider",
    "ready_order",
    "reply",
    "report",
    "settings",
    "ticket",
]


@dataclass
class Names:
    """Makes names that differ within one program."""

    random: random.Random
    made: int = field(default=0, init=False)

    def name(self) -> str:
        self.made += 1
        return f"{self.random.choice(VERBS)}_{self.random.choice(NOUNS)}_{self.made}"

    def class_name(self) -> str:
        return self.name().title().replace("_", "")
