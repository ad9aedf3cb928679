"""Syncs a checkout's files to a draft, and collects the changes that commands make."""
