import json
import logging
import time

import openai

client = openai.OpenAI()
single = openai.OpenAI(max_retries=0)
log = logging.getLogger(__name__)


def summarise(text):
    for attempt in range(5):
        try:
            # The small model is enough here.
            return client.responses.create(model="gpt-5-mini", input=text)
        except openai.RateLimitError:
            if attempt == 4:
                raise
            time.sleep(2**attempt)


def extract(text):
    for attempt in range(3):
        try:
            answer = client.responses.create(model="gpt-5", input=text)
            return json.loads(answer.output_text)
        except Exception as error:
            log.warning("attempt %d failed: %s", attempt, error)
            if attempt == 2:
                return {}
            time.sleep(1)


class Translator:
    def translate(self, text):
        try:
            return single.responses.create(model="gpt-5", input=text)
        except openai.RateLimitError:
            time.sleep(10)
            return self.translate(text)
