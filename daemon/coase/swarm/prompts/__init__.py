"""Renders what agents are told: briefings and messages. Each system prompt is beside its role."""
