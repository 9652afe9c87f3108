"""LiteLLM."""

import os

import litellm


def default() -> None:
    litellm.completion(model="openai/m", api_base=os.environ["BASE_URL"], messages=[{"role": "user", "content": "hi"}])


def knob() -> None:
    litellm.completion(
        model="openai/m", api_base=os.environ["BASE_URL"], messages=[{"role": "user", "content": "hi"}], num_retries=3
    )


def inner_knob() -> None:
    litellm.completion(
        model="openai/m", api_base=os.environ["BASE_URL"], messages=[{"role": "user", "content": "hi"}], max_retries=3
    )


def off() -> None:
    litellm.completion(
        model="openai/m", api_base=os.environ["BASE_URL"], messages=[{"role": "user", "content": "hi"}], num_retries=0
    )


def anthropic_default() -> None:
    litellm.completion(
        model="anthropic/m", api_base=os.environ["BASE_URL"], messages=[{"role": "user", "content": "hi"}], max_tokens=9
    )


def anthropic_knob() -> None:
    litellm.completion(
        model="anthropic/m",
        api_base=os.environ["BASE_URL"],
        messages=[{"role": "user", "content": "hi"}],
        max_tokens=9,
        num_retries=3,
    )


def router() -> None:
    deployment = {"model": "openai/m", "api_base": os.environ["BASE_URL"]}
    router = litellm.Router(model_list=[{"model_name": "m", "litellm_params": deployment}])
    router.completion(model="m", messages=[{"role": "user", "content": "hi"}])


def embedding_off() -> None:
    litellm.embedding(model="openai/m", api_base=os.environ["BASE_URL"], input=["hi"], max_retries=0, num_retries=5)


def responses() -> None:
    litellm.responses(model="openai/m", api_base=os.environ["BASE_URL"], input="hi", num_retries=1, timeout=9)


def image() -> None:
    litellm.image_generation(model="openai/m", api_base=os.environ["BASE_URL"], prompt="hi", num_retries=5, timeout=9)


def fallbacks() -> None:
    litellm.completion(
        model="openai/m",
        api_base=os.environ["BASE_URL"],
        messages=[{"role": "user", "content": "hi"}],
        fallbacks=["openai/n"],
        timeout=9,
    )


async def router_fallbacks() -> None:
    first = {"model_name": "m", "litellm_params": {"model": "openai/m", "api_base": os.environ["BASE_URL"]}}
    second = {
        "model_name": "n",
        "litellm_params": {"model": "openai/n", "api_base": os.environ["BASE_URL"], "num_retries": 3},
    }
    router = litellm.Router(model_list=[first, second], num_retries=1, fallbacks=[{"m": ["n"]}], timeout=9)
    await router.acompletion(model="m", messages=[{"role": "user", "content": "hi"}])
