"""Settings, and the places on disk where Coase keeps things."""
