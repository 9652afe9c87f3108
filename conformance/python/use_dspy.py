"""DSPy."""

import os

import dspy


def default() -> None:
    dspy.LM("openai/m", api_base=os.environ["BASE_URL"], cache=False)("hi")


def predict() -> None:
    dspy.configure(lm=dspy.LM("openai/m", api_base=os.environ["BASE_URL"], cache=False, num_retries=1, timeout=9))
    dspy.Predict("question -> answer")(question="hi")
