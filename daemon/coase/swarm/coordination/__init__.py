"""What keeps many agents coherent: decisions, megafiles, the guide and the board."""
