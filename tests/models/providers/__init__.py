"""Loopback stand-ins for providers, each in its own wire format.

They follow the providers' published formats, and refuse the requests that those refuse. None has
been compared with a hosted provider.
"""

from tests.models.providers.anthropic import Anthropic
from tests.models.providers.base import KEY, SIGNATURE
from tests.models.providers.bedrock import Bedrock
from tests.models.providers.deepseek import DeepSeek
from tests.models.providers.gemini import Gemini
from tests.models.providers.ollama import Ollama
from tests.models.providers.openai_chat import OpenAIChat
from tests.models.providers.openai_responses import OpenAIResponses
from tests.models.providers.openrouter import OpenRouter

__all__ = [
    "ALL", "KEY", "KEYED", "PAID", "SIGNATURE", "Anthropic", "Bedrock", "DeepSeek", "Gemini",
    "Ollama", "OpenAIChat", "OpenAIResponses", "OpenRouter",
]  # fmt: skip

KEYED = [Anthropic, OpenAIChat, OpenAIResponses, Gemini, DeepSeek, OpenRouter]
"""Those that take one key and one address, and nothing else."""
PAID = [*KEYED, Bedrock]
ALL = [*PAID, Ollama]
