"""CrewAI."""

import os

from crewai import LLM, Agent, Crew, Task


def model() -> None:
    LLM(model="gpt-4o", base_url=os.environ["BASE_URL"]).call("hi")


def default() -> None:
    agent = Agent(
        role="r", goal="g", backstory="b", llm=LLM(model="gpt-4o", base_url=os.environ["BASE_URL"], timeout=9)
    )
    Crew(agents=[agent], tasks=[Task(description="d", expected_output="e", agent=agent)]).kickoff()


def knobs() -> None:
    llm = LLM(model="gpt-4o", base_url=os.environ["BASE_URL"], max_retries=0, timeout=9)
    agent = Agent(role="r", goal="g", backstory="b", llm=llm, max_retry_limit=1)
    Crew(agents=[agent], tasks=[Task(description="d", expected_output="e", agent=agent)]).kickoff()
