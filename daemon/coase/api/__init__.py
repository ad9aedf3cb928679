"""The public Python API: the messages that a daemon understands, and a blocking client.

Names here stay the same from one release to the next. Every other package is internal.
"""
