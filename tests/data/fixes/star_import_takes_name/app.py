"""An import added to the other module would replace the function `random` here."""

from random import random

from client import *


def entry(text):
    print(random() < 1)
    return fetch(text)
