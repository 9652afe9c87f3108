import time

import openai

from app.clients import client


def summarise(text: str) -> str:
    for attempt in range(5):
        try:
            reply = client.chat.completions.create(
                model="gpt-4o-mini",
                messages=[{"role": "user", "content": f"Summarise this:\n{text}"}],
            )
            return reply.choices[0].message.content or ""
        except (openai.RateLimitError, openai.APITimeoutError):
            if attempt == 4:
                raise
            time.sleep(2**attempt)
