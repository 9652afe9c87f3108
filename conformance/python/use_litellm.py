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
