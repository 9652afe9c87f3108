import openai
import tenacity

client = openai.OpenAI()


@tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_fixed(1))
def ask(text):
    return client.responses.create(model="m", input=text)
