"""A short, bounded loop over the official SDKs."""

from fntools.agent._agent import Agent
from fntools.agent._builder import AgentBuilder
from fntools.agent._models import Model

__all__ = ["Agent", "AgentBuilder", "Model"]
