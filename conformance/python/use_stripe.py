"""The Stripe SDK."""

import os

import stripe


def module() -> None:
    stripe.api_base = os.environ["BASE_URL"]
    stripe.Customer.create(api_key="dummy")


def client() -> None:
    stripe.StripeClient("dummy", base_addresses={"api": os.environ["BASE_URL"]}).v1.customers.create()


def knob() -> None:
    stripe.StripeClient(
        "dummy", base_addresses={"api": os.environ["BASE_URL"]}, max_network_retries=5
    ).v1.customers.create()
