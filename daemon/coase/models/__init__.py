"""Calls language models through litellm, with prices, a budget, retries and fallbacks."""
